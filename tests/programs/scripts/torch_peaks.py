"""torch_peaks.py ALLOCATOR CASE: the peaks and failures of tensors that lie in a stand-in GPU."""

import ctypes
import os
import sys
import time

ctypes.CDLL(sys.argv[1], os.RTLD_GLOBAL)

import culeak  # noqa: E402
import torch  # noqa: E402

weights = torch.ones(512, 1024, requires_grad=True)


def mebibytes(count):
    return torch.empty(count << 20, dtype=torch.uint8)


class Batch:
    def __init__(self):
        self.x = mebibytes(2)
        self.on_done = self.finish

    def finish(self):
        pass


def cycles():
    for _ in range(900):
        Batch()
        culeak.mark()
        time.sleep(0.002)


def graphs(wants_backward=False):
    predictions = []
    for _ in range(60):
        predictions.append(weights.exp().sum())
        time.sleep(0.01)
    if wants_backward:
        sum(predictions).backward()


def used_graphs():
    graphs(wants_backward=True)


def fragmented():
    [mebibytes(20) for _ in range(9)]
    pins = [mebibytes(2) for _ in range(90)][::10]
    try:
        mebibytes(40)
    except RuntimeError:
        print(len(pins))


def layers():
    seen = [[] for _ in range(6)]
    for _ in range(20):
        for layer in range(3):
            seen[layer].append(mebibytes(1))
            seen[layer + 3].append(mebibytes(1))
        culeak.mark()
    culeak.snapshot("snapshot.db", brief=True)


def kept():
    outputs = []
    while True:
        outputs.append(mebibytes(30))


globals()[sys.argv[2]]()
