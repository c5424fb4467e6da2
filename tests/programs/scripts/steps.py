"""steps.py clean|history: trains on the CPU with two optimizers; `history` keeps 64 KiB per step."""

import sys

import torch

model = torch.nn.Linear(128, 128)
optimizers = [torch.optim.SGD([parameter], lr=0.01) for parameter in model.parameters()]
history = []
for _ in range(60):
    model.zero_grad()
    output = model(torch.ones(128, 128))
    output.square().mean().backward()
    for optimizer in optimizers:
        optimizer.step()
    if sys.argv[1] == "history":
        history.append(output.detach().clone())
