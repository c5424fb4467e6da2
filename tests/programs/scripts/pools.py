"""pools.py cupy|LIBRARY clean|history: a loop over 1 MiB tensors, from a stand-in for CuPy or for PyTorch."""

import ctypes
import sys
import threading

import culeak
from device import context, driver

driver.cuCtxSetCurrent(context)
if sys.argv[1] == "cupy":
    from cupy import Array as Tensor
else:
    allocator = ctypes.CDLL(sys.argv[1])

    class Tensor:
        def __init__(self):
            self.index, self.delete = allocator.tensor_new(), allocator.tensor_delete

        def __del__(self):
            self.delete(self.index)


weights = Tensor()
history = []
for _ in range(30):
    scratch = [Tensor(), Tensor()]
    if sys.argv[2] == "history":
        history.append(Tensor())
    thread = threading.Thread(target=scratch.clear)
    thread.start()
    thread.join()
    culeak.mark("round")
culeak.snapshot("snapshot.db")
if sys.argv[1] != "cupy":
    print(*(ctypes.c_long.in_dll(allocator, name).value for name in ("reserved_bytes", "reports")))
