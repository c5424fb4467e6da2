"""loop.py cupy|jax clean|history: a loop over arrays; `history` keeps a 4 MiB array per step."""

import sys
import time

if sys.argv[1] == "cupy":
    import cupy as xp
else:
    import jax.numpy as xp

state = xp.ones((1024, 1024), dtype=xp.float32)
history = []
for _ in range(100):
    state = xp.tanh(state * 0.5)
    float(state.sum())
    if sys.argv[2] == "history":
        history.append(state + 1)
    time.sleep(0.01)
print("done")
