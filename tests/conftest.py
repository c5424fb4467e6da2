"""Fixtures that build small programs and run them under culeak."""

import signal

import pytest
from harness import Builder, Culeak
from targets import pytest_collection_modifyitems, target  # noqa: F401


@pytest.fixture(scope="session")
def build(tmp_path_factory):
    return Builder(tmp_path_factory.mktemp("programs"))


@pytest.fixture
def culeak(tmp_path):
    return Culeak(tmp_path)


def pytest_configure():
    """A run in the background or under nohup inherits these as ignored, and so would the test programs."""
    for number in (signal.SIGINT, signal.SIGQUIT, signal.SIGHUP):
        if signal.getsignal(number) == signal.SIG_IGN:
            signal.signal(number, signal.default_int_handler if number == signal.SIGINT else signal.SIG_DFL)
