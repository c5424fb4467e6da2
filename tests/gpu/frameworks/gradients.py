"""gradients.py native|python: keeps each step's gradient, which autograd makes on a thread of its own."""

import sys

import torch

model = torch.nn.Linear(1024, 1024, bias=False).cuda()
forward = torch.compile(model, backend="aot_eager") if sys.argv[1] == "python" else model
optimizer = torch.optim.SGD(model.parameters(), lr=0.01)
history = []
for _ in range(60):
    loss = forward(torch.randn(64, 1024, device="cuda")).square().mean()
    loss.backward()
    optimizer.step()
    history.append(model.weight.grad)
    optimizer.zero_grad()
