"""Keeps blocks in the fields of an extension's type that can be changed, as Cython's and PyO3's can."""

import ctypes
import sys

import culeak


class Spec(ctypes.Structure):
    _fields_ = (
        ("name", ctypes.c_char_p),
        ("size", ctypes.c_int),
        ("item_size", ctypes.c_int),
        ("flags", ctypes.c_uint),
        ("slots", ctypes.c_void_p),
    )


libc = ctypes.CDLL(None)
libc.malloc.restype = libc.calloc.restype = ctypes.c_void_p
ctypes.pythonapi.PyType_FromSpec.restype = ctypes.py_object
no_slots = (ctypes.c_void_p * 2)()
spec = Spec(b"extension.Buffer", object.__basicsize__ + 8, 0, 0, ctypes.addressof(no_slots))
Buffer = ctypes.pythonapi.PyType_FromSpec(ctypes.byref(spec))


def store(address, pointer):
    ctypes.c_void_p.from_address(address).value = pointer
    return pointer


def wrap(pointer, steps):
    wrapper = Buffer()
    field = id(wrapper) + object.__basicsize__
    for _ in range(steps):
        field = store(field, libc.calloc(1, 8))
    store(field, pointer)
    return wrapper


# With "pooled", the first variable leads to a pool that knows every block too.
is_pooled = sys.argv[1:] == ["pooled"]
pool = libc.calloc(40, 8) if is_pooled else None
scratch = wrap(pool, is_pooled)
buffers = []
for index in range(40):
    block = libc.malloc(100_000)  # buffers[*]
    buffers.append(wrap(store(pool + 8 * index, block) if pool else block, is_pooled))
    del block
    culeak.mark()
