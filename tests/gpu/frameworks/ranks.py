"""ranks.py clean|history, under torchrun: with `history`, rank 1 keeps a 4 MiB tensor per step."""

import sys

import torch

# NCCL refuses two ranks on one GPU.
torch.distributed.init_process_group("gloo")
model = torch.nn.parallel.DistributedDataParallel(torch.nn.Linear(1024, 1024).cuda())
optimizer = torch.optim.SGD(model.parameters(), lr=0.01)
batch = torch.randn(1024, 1024, device="cuda")
history = []
for _ in range(60):
    optimizer.zero_grad()
    output = model(batch)
    output.square().mean().backward()
    optimizer.step()
    if sys.argv[1] == "history" and torch.distributed.get_rank() == 1:
        history.append(output.detach().clone())
torch.distributed.destroy_process_group()
