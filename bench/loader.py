"""A short DataLoader epoch with 4 fresh workers, several times over. Prints the median epoch."""

import statistics
import time

import torch  # type: ignore[import-not-found,unused-ignore]
from torch.utils.data import DataLoader, TensorDataset  # type: ignore[import-not-found,unused-ignore]

EPOCHS, WORKERS = 7, 4

data = TensorDataset(torch.randn(2048, 64), torch.randint(10, (2048,)))
loader = DataLoader(data, batch_size=64, num_workers=WORKERS, multiprocessing_context="fork")
times = []
for _ in range(EPOCHS):
    start = time.perf_counter()
    for inputs, labels in loader:
        inputs.sum(), labels.sum()
    times.append(time.perf_counter() - start)
print(f"{statistics.median(times):.4f} s timed")
