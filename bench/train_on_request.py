"""train_on_request.py TRAIN.PY: for each number on its input, runs that many steps and prints their mean."""

import runpy
import sys
import time

sys.argv = [sys.argv[1], "clean", "1"]
script = runpy.run_path(sys.argv[0], run_name="__main__")
step, synchronize = script["step"], script["torch"].cuda.synchronize
sys.stdout.flush()
for line in sys.stdin:
    step()  # The other processes have emptied the caches.
    synchronize()
    start = time.perf_counter()
    for _ in range(int(line)):
        step()
    synchronize()
    print(f"{(time.perf_counter() - start) / int(line) * 1e3:.4f} ms/step", flush=True)
