"""torch_job.py train STEPS | serve: a small transformer on the CPU.

The server prints a line when it is ready. It answers each line of its input with the longest time since the
last for which it was kept from running, and keeps one output for each.
"""

import os
import select
import sys
import time

import torch  # type: ignore[import-not-found,unused-ignore]

REQUESTS_PER_LINE, TICK_SECONDS = 10, 0.002

torch.set_num_threads(1)
layer = torch.nn.TransformerEncoderLayer(128, 4, 256, batch_first=True)
model = torch.nn.TransformerEncoder(layer, 4)
optimizer = torch.optim.AdamW(model.parameters())
batch = torch.randn(8, 32, 128)
kept: list[object] = []


def step() -> None:
    optimizer.zero_grad()
    model(batch).square().mean().backward()
    optimizer.step()


def longest_wait_until_input() -> float:
    longest, last = 0.0, time.perf_counter()
    while True:
        has_input = select.select([0], [], [], TICK_SECONDS)[0]
        longest, last = max(longest, time.perf_counter() - last), time.perf_counter()
        if has_input:
            return longest


def serve() -> None:
    step()
    weights = [torch.randn(1 << 20) for _ in range(256)]
    print(f"ready with {len(weights) * 4} MiB of weights", flush=True)
    while True:
        stall = longest_wait_until_input()
        if not os.read(0, 1):
            return
        with torch.no_grad():
            kept.append([model(batch) for _ in range(REQUESTS_PER_LINE)][-1])
        print(stall, flush=True)


if sys.argv[1] == "serve":
    serve()
else:
    for _ in range(int(sys.argv[2])):
        step()
