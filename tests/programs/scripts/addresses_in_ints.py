"""Keeps some addresses as ctypes gives them, drops others, and ends with its objects alive."""

import ctypes
import os

libc = ctypes.CDLL(None)
libc.malloc.restype = ctypes.c_void_p

kept, dropped = [], []
for _ in range(100):
    kept.append(libc.malloc(3000))
    dropped.append(libc.malloc(1000))
del dropped
os._exit(0)
