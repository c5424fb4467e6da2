"""Keeps blocks in a buffer that lies over freed segments of mimalloc's, whose tables are still there."""

import ctypes
import os

libc, python = ctypes.CDLL(None), ctypes.pythonapi
libc.malloc.restype = python.PyMem_Malloc.restype = ctypes.c_void_p

for buffer in [python.PyMem_Malloc(12 << 20) for _ in range(12)]:
    python.PyMem_Free(ctypes.c_void_p(buffer))
table = python.PyMem_Malloc(100 << 20)
for mib in range(1, 100, 2):
    ctypes.c_void_p.from_address(table + (mib << 20)).value = libc.malloc(7777)
os._exit(0)
