# A small GPT-2 is trained with gradient accumulation, on batches of several lengths.
# needs: gpu torch transformers
# run => passes clear entries=5
import random

import torch
from transformers import GPT2Config, GPT2LMHeadModel, get_linear_schedule_with_warmup

random.seed(0)
config = GPT2Config(
    vocab_size=2000, n_positions=128, n_embd=256, n_layer=4, n_head=4, bos_token_id=0, eos_token_id=0
)
model = GPT2LMHeadModel(config).cuda().train()
optimizer = torch.optim.AdamW(model.parameters(), 5e-4, weight_decay=0.01)
scheduler = get_linear_schedule_with_warmup(optimizer, 5, 60)
running = 0.0
for batch in range(1, 121):
    ids = torch.randint(config.vocab_size, (8, random.choice([64, 96, 128]))).cuda()
    loss = model(input_ids=ids, labels=ids).loss / 2
    loss.backward()
    running += loss.item()
    if batch % 2 == 0:
        optimizer.step()
        scheduler.step()
        optimizer.zero_grad()
    if batch % 40 == 0:
        print(f"batch {batch}: loss {running / 20:.3f}")
        running = 0.0
model.save_pretrained("model")
