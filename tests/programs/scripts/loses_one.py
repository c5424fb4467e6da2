"""loses_one.py CASE: loses one block, which a word in Python's pools seems to hold."""

import ctypes
import os
import struct
import sys

libc = ctypes.CDLL(None)


def make():
    pointer = ctypes.c_void_p()
    libc.posix_memalign(ctypes.byref(pointer), 16, 1 << 20)
    return pointer


def in_a_fork():
    """The child writes to only some pages of each pool."""
    crowd = [ctypes.c_void_p() for _ in range(2000)]
    del crowd[::3]
    if os.fork():
        os.wait()
        return
    address = make().value
    assert [ctypes.c_void_p(address) for _ in range(500)]
    del address
    os._exit(0)


def behind_a_stray_word():
    stray = struct.pack("P", make().value + 30_000)
    os._exit(not stray)


globals()[sys.argv[1]]()
