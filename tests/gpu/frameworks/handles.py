"""handles.py cudnn|nccl LIBRARY clean|leak: makes that library's handle through ctypes."""

import ctypes
import importlib
import sys

name, is_clean = sys.argv[1], sys.argv[3] == "clean"
package = importlib.import_module(f"nvidia.{name}")
library = ctypes.CDLL(f"{package.__path__[0]}/lib/{sys.argv[2]}")
handle = ctypes.c_void_p()
if name == "cudnn":
    assert library.cudnnCreate(ctypes.byref(handle)) == 0
    assert not is_clean or library.cudnnDestroy(handle) == 0
else:
    assert library.ncclCommInitAll(ctypes.byref(handle), 1, None) == 0
    assert not is_clean or library.ncclCommDestroy(handle) == 0
handle.value = None
