"""Leaks device memory from several kinds of frame. Each leak has a size of its own."""

import ctypes
import os
import threading

from device import allocate


def größe_漢𐐀():
    allocate(101)


def generator():
    yield allocate(102)


def compare(_left, _right):
    allocate(103)
    return 0


def sort():
    callback = ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_void_p, ctypes.c_void_p)(compare)
    ctypes.CDLL(None).bsearch(b"key", b"x", 1, 1, callback)


def recurse(depth):
    return recurse(depth - 1) if depth else allocate(104)


def main():
    thread = threading.Thread(target=größe_漢𐐀)
    thread.start()
    thread.join()
    sum(generator())
    sort()
    recurse(500)
    for line in range(3):
        exec(compile("\n" * line + f"allocate({110 + line})", "made.py", "exec"))
    if os.fork() == 0:
        allocate_in_child()
    os.wait()


def allocate_in_child():
    ctypes.CDLL(None).malloc(1005)
    os._exit(0)


main()
