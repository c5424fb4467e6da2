import pytest
import torch

kept = []


@pytest.fixture(scope="module")
def weights():
    return torch.ones(1024, 1024)


def test_clean(weights):
    assert (weights * 2).sum() > 0


def test_keeps_a_tensor(weights):
    kept.append(weights * 2)


def test_keeps_a_number(weights):
    kept.append(weights.sum())


def test_clean_after_those(weights):
    assert (weights * 2).sum() > 0
