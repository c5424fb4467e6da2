"""totals.py plain|graph|loader|profiler|compile: takes snapshot.db, and prints PyTorch's own totals."""

import contextlib
import gc
import json
import sys

import culeak
import torch

variant = sys.argv[1]
model = torch.nn.Sequential(torch.nn.Linear(512, 2048), torch.nn.ReLU(), torch.nn.Linear(2048, 512)).cuda()
optimizer = torch.optim.SGD(model.parameters(), lr=0.01, momentum=0.9)
samples = torch.randn(64 * 40, 512)
batches = samples.split(64)
if variant == "loader":
    batches = torch.utils.data.DataLoader(samples, batch_size=64, num_workers=2, pin_memory=True)
profiling = torch.profiler.profile(profile_memory=True) if variant == "profiler" else contextlib.nullcontext()
step = torch.compile(optimizer.step, backend="eager") if variant == "compile" else optimizer.step

with profiling as profiler:
    for batch in batches:
        optimizer.zero_grad()
        model(batch.cuda()).square().mean().backward()
        step()

if variant == "graph":
    graph, given = torch.cuda.CUDAGraph(), torch.randn(64, 512, device="cuda")
    with torch.no_grad(), torch.cuda.graph(graph):
        result = model(given)
    for _ in range(20):
        graph.replay()

torch.cuda.synchronize()
# Otherwise a collection could free tensors between the snapshot and the totals.
gc.collect()
gc.disable()
assert culeak.snapshot("snapshot.db")
totals = {"allocated": torch.cuda.memory_allocated(), "reserved": torch.cuda.memory_reserved()}
if profiler:
    totals["profiled_bytes"] = sum(max(event.self_device_memory_usage, 0) for event in profiler.events())
    totals["profiled_kernels"] = sum(event.device_type.name == "CUDA" for event in profiler.events())
print(json.dumps(totals))
