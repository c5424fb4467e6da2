import ctypes

import pytest
from device import allocate, free

kept = []


def test_clean():
    free(allocate(100))


def test_device():
    kept.append(allocate(4))


def test_host():
    for _ in range(10):
        ctypes.CDLL(None).malloc(1000)


@pytest.mark.culeak_skip
def test_excused():
    allocate(8)
