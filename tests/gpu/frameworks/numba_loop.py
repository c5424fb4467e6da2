"""numba_loop.py clean|history: a loop over Numba's arrays; `history` keeps a 4 MiB array per step."""

import sys

import culeak
import numpy
from numba import cuda

ones = numpy.ones(1 << 20, dtype=numpy.float32)
history = []
for _ in range(100):
    state = cuda.to_device(ones)
    assert state.copy_to_host()[-1] == 1
    if sys.argv[1] == "history":
        history.append(cuda.device_array_like(ones))
    culeak.mark("step")
print("done")
