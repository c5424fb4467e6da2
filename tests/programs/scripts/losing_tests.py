"""Each test loses one block, whose address stays in a dead object of Python's."""

import ctypes

import pytest

pytestmark = pytest.mark.parametrize("extra", range(3))
libc = ctypes.CDLL(None)
libc.malloc.restype = ctypes.c_void_p
libc.strdup.restype = ctypes.POINTER(ctypes.c_char)


def test_dropped(extra):
    libc.malloc(1000 + extra * 16)


def test_passed_on(extra):
    libc.memset(ctypes.c_void_p(libc.malloc(100 + extra)), 0, 10)


def test_read(extra):
    assert libc.strdup(b"x" * (50 + extra))[0] == b"x"


def test_filled_in(extra):
    libc.posix_memalign(ctypes.byref(ctypes.c_void_p()), 64, 4096 + extra)


def test_copied_often(extra):
    address = libc.malloc(200 + extra)
    assert [ctypes.c_void_p(address) for _ in range(2000)]
