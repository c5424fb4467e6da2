# Numba passes many plates through the GPU. It frees device arrays late, in batches.
# needs: gpu numba
# run => passes entries=5
import numpy as np
from numba import cuda


def exchange(edge):
    plate = np.zeros((512, 512), np.float32)
    plate[0] = edge
    stream = cuda.stream()
    old, new = cuda.to_device(plate, stream), cuda.device_array_like(plate, stream)
    for _ in range(40):
        new.copy_to_device(old, stream)
        old, new = new, old
    return old.copy_to_host().mean()


print(max(exchange(edge) for edge in range(300)))
