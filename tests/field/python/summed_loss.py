# `bad`: a running total keeps every step's autograd graph.
# needs: gpu torch
# run bad => fails entries=1 'says=\btotal\b' 'says=autograd graph'
# run ok => passes clear
import sys

import torch
import torch.nn as nn

bad = sys.argv[1] == "bad"
model = nn.Sequential(
    *[m for _ in range(6) for m in (nn.Linear(512, 512), nn.GELU())], nn.Linear(512, 10)
).cuda()
opt = torch.optim.AdamW(model.parameters(), 1e-3)


def train():
    total = 0.0
    for step in range(600):
        x = torch.randn(256, 512, device="cuda")
        y = torch.randint(0, 10, (256,), device="cuda")
        loss = nn.functional.cross_entropy(model(x), y)
        opt.zero_grad()
        loss.backward()
        opt.step()
        total += loss if bad else loss.item()
        if step % 200 == 199:
            print(step, "allocated", torch.cuda.memory_allocated())
    return float(total)


print(train())
