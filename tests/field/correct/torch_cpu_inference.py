# A transformer encoder on the CPU answers requests of many lengths.
# needs: torch
# run => passes clear entries=5
import random

import torch
from torch import nn

random.seed(0)
torch.set_num_threads(1)
embed = nn.Embedding(1000, 64)
encoder = nn.TransformerEncoder(nn.TransformerEncoderLayer(64, 4, 128, batch_first=True), 2).eval()


@torch.no_grad()
def score(tokens):
    return encoder(embed(torch.tensor([tokens]))).mean().item()


print(max(score(random.choices(range(1000), k=random.randint(8, 120))) for _ in range(500)))
