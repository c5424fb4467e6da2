"""numba_loop.py clean|history: a loop over Numba's arrays; `history` keeps a 4 MiB array per step."""

import sys
import time

import numpy
from numba import cuda


@cuda.jit
def halve(values):
    values[cuda.grid(1)] *= 0.5


ones = numpy.ones(1 << 20, dtype=numpy.float32)
history = []
for _ in range(100):
    state = cuda.to_device(ones)
    halve[4096, 256](state)
    cuda.synchronize()
    if sys.argv[1] == "history":
        history.append(cuda.device_array_like(ones))
    time.sleep(0.01)
print("done")
