# Numba solves the heat equation for many plates. It frees device arrays late, in batches.
# needs: gpu numba
# run => passes entries=5
import numpy as np
from numba import cuda


@cuda.jit
def relax(old, new):
    i, j = cuda.grid(2)
    if 0 < i < old.shape[0] - 1 and 0 < j < old.shape[1] - 1:
        new[i, j] = 0.25 * (old[i - 1, j] + old[i + 1, j] + old[i, j - 1] + old[i, j + 1])


def solve(edge):
    plate = np.zeros((512, 512), np.float32)
    plate[0] = edge
    old, new = cuda.to_device(plate), cuda.to_device(plate)
    for _ in range(40):
        relax[(32, 32), (16, 16)](old, new)
        old, new = new, old
    return old.copy_to_host().mean()


print(max(solve(edge) for edge in range(100)))
