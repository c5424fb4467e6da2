# Training on the CPU with a DataLoader and validation. The best weights so far are kept.
# needs: torch
# run => passes clear entries=5
import copy

import torch
from torch import nn
from torch.utils.data import DataLoader, TensorDataset

torch.manual_seed(0)
torch.set_num_threads(1)
x = torch.randn(1200, 64)
y = (x[:, :8].sum(1) > 0).long()
loader = DataLoader(TensorDataset(x[:1000], y[:1000]), batch_size=32, shuffle=True)
model = nn.Sequential(nn.Linear(64, 256), nn.ReLU(), nn.Dropout(0.1), nn.Linear(256, 2))
optimizer = torch.optim.Adam(model.parameters(), 1e-3)
best, best_weights = float("inf"), None
for _ in range(8):
    model.train()
    for inputs, labels in loader:
        optimizer.zero_grad()
        nn.functional.cross_entropy(model(inputs), labels).backward()
        optimizer.step()
    model.eval()
    with torch.no_grad():
        loss = nn.functional.cross_entropy(model(x[1000:]), y[1000:]).item()
    if loss < best:
        best, best_weights = loss, copy.deepcopy(model.state_dict())
torch.save(best_weights, "best.pt")
