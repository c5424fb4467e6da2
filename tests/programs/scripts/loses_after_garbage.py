"""Loses blocks whose addresses dead objects still have, and keeps others in live objects between those."""

import ctypes

libc = ctypes.CDLL(None)
libc.malloc.restype = ctypes.c_void_p

kept, dropped = [], []
for _ in range(200):
    kept.append(ctypes.c_void_p(libc.malloc(3000)))
    dropped.append(ctypes.c_void_p(libc.malloc(1000)))
del dropped
ctypes.pythonapi.Py_IncRef(ctypes.py_object(kept))  # So that it outlasts the interpreter.
