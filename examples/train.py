"""A training loop that keeps each step's output, and with it the step's memory."""

import torch  # type: ignore[import-not-found,unused-ignore]

device = "cuda" if torch.cuda.is_available() else "cpu"
model = torch.nn.Linear(512, 512).to(device)
optimizer = torch.optim.SGD(model.parameters(), lr=0.01)
outputs = []
for _ in range(100):
    output = model(torch.randn(512, 512, device=device))
    output.square().mean().backward()
    optimizer.step()
    optimizer.zero_grad()
    outputs.append(output)
