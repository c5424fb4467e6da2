import ctypes

import pytest
from device import allocate, free

kept = []
cursor = ctypes.c_void_p()


def test_clean():
    free(allocate(100))


def test_device():
    kept.append(allocate(4))


def test_host():
    for _ in range(10):
        ctypes.CDLL(None).malloc(1000)


def test_only_an_interior_pointer():
    libc = ctypes.CDLL(None)
    libc.malloc.restype = ctypes.c_void_p
    cursor.value = libc.malloc(40_000_000) + 2001  # So large that no stale pointer leads to its start.


def test_after_it_that_pointer_goes():
    cursor.value = None


@pytest.mark.culeak_skip
def test_excused():
    allocate(8)
