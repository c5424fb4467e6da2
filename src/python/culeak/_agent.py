"""Reaches the agent through ctypes."""

import ctypes

_INTERFACE_QUERY = 0x43554C4B

# Calls through a PyDLL keep the GIL, so they don't make the program's threads take turns differently.
process = ctypes.PyDLL(None)  # type: ignore[arg-type,unused-ignore]


class _Interface(ctypes.Structure):
    """The start of `struct culeak_interface` in culeak.h."""

    _fields_ = (
        ("size", ctypes.c_size_t),
        ("mark", ctypes.PYFUNCTYPE(None, ctypes.c_char_p)),
    )


process.fpathconf.restype = ctypes.c_long
_address = process.fpathconf(-1, _INTERFACE_QUERY)
interface = None if _address == -1 else _Interface.from_address(_address)

if interface is not None:
    process.culeak_python_array_made.argtypes = (ctypes.c_size_t, ctypes.c_size_t, ctypes.c_int)
    process.culeak_python_array_freed.argtypes = (ctypes.c_size_t,)
    process.culeak_python_snapshot.argtypes = (ctypes.c_char_p, ctypes.c_bool)
