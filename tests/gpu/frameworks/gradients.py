"""Keeps each step's gradient, which autograd makes on a thread of its own."""

import torch

model = torch.nn.Linear(1024, 1024, bias=False).cuda()
optimizer = torch.optim.SGD(model.parameters(), lr=0.01)
history = []
for _ in range(60):
    loss = model(torch.randn(64, 1024, device="cuda")).square().mean()
    loss.backward()
    optimizer.step()
    history.append(model.weight.grad)
    optimizer.zero_grad()
