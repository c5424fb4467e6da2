# 100 gradients of 4 MiB are kept. The size is that at the peak, not what is left at exit.
# needs: gpu torch
# run => fails entries=1 mib=380..420
import torch

model = torch.nn.Linear(1024, 1024).cuda()
opt = torch.optim.SGD(model.parameters(), 1e-3)
log = []
for _step in range(100):
    loss = model(torch.randn(64, 1024, device="cuda")).square().mean()
    opt.zero_grad()
    loss.backward()
    opt.step()
    log.append(model.weight.grad)
