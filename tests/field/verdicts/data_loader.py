# Correct: a DataLoader with workers and pinned batches.
# needs: gpu torch
# run => passes clear
import numpy as np
import torch


class Images(torch.utils.data.Dataset):
    def __len__(self):
        return 2000

    def __getitem__(self, i):
        return torch.from_numpy(np.random.rand(3, 64, 64).astype("float32")), i % 10


model = torch.nn.Sequential(torch.nn.Flatten(), torch.nn.Linear(3 * 64 * 64, 10)).cuda()
optimizer = torch.optim.SGD(model.parameters(), 1e-3)
loader = torch.utils.data.DataLoader(Images(), 20, shuffle=True, num_workers=2, pin_memory=True)
for _epoch in range(3):
    for x, y in loader:
        loss = torch.nn.functional.cross_entropy(model(x.cuda(non_blocking=True)), y.cuda())
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
