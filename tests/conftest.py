"""Fixtures that build small programs and run them under culeak."""

import pytest
from harness import Builder, Culeak
from targets import pytest_collection_modifyitems, target  # noqa: F401


@pytest.fixture(scope="session")
def build(tmp_path_factory):
    return Builder(tmp_path_factory.mktemp("programs"))


@pytest.fixture
def culeak(tmp_path):
    return Culeak(tmp_path)
