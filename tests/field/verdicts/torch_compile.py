# `bad` compiles anew for each shape: one entry for each line of the script at most, not hundreds.
# needs: gpu torch
# run ok => passes clear
# run bad => unclear here entries=2
import sys

import torch

bad = sys.argv[1] == "bad"
torch._dynamo.config.recompile_limit = 1000
model = torch.nn.Sequential(torch.nn.Linear(256, 256), torch.nn.GELU(), torch.nn.Linear(256, 256)).cuda()
fast = torch.compile(model, dynamic=False)
opt = torch.optim.SGD(model.parameters(), 1e-3)
for step in range(14):
    x = torch.randn(32 + (8 * step if bad else 0), 256, device="cuda")
    loss = fast(x).square().mean()  # HERE
    opt.zero_grad()
    loss.backward()  # HERE
    opt.step()
print("done")
