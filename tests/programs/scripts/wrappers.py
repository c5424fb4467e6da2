"""Keeps blocks in the fields of an extension's type that can be changed, as Cython's and PyO3's can."""

import ctypes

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
libc.malloc.restype = ctypes.c_void_p
ctypes.pythonapi.PyType_FromSpec.restype = ctypes.py_object
no_slots = (ctypes.c_void_p * 2)()
spec = Spec(b"extension.Buffer", object.__basicsize__ + 8, 0, 0, ctypes.addressof(no_slots))
Buffer = ctypes.pythonapi.PyType_FromSpec(ctypes.byref(spec))
buffers = []
for _ in range(40):
    buffers.append(Buffer())
    field = ctypes.c_void_p.from_address(id(buffers[-1]) + object.__basicsize__)
    field.value = libc.malloc(100_000)  # buffers[*]
    culeak.mark()
