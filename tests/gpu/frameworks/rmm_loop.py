"""rmm_loop.py clean|history: 4 MiB buffers from RMM's pool."""

import sys

import culeak
import rmm

rmm.reinitialize(pool_allocator=True, initial_pool_size=64 << 20)
history = []
for _ in range(100):
    scratch = rmm.DeviceBuffer(size=1 << 20)
    if sys.argv[1] == "history":
        history.append(rmm.DeviceBuffer(size=4 << 20))
    culeak.mark("round")
