# `ok` compiles one kernel. `bad` compiles and loads one for each length.
# needs: gpu triton
# run ok => passes clear
# run bad => fails here entries=1
import sys

import torch
import triton
import triton.language as tl

bad = sys.argv[1] == "bad"


@triton.jit
def scale(p, N: tl.constexpr, B: tl.constexpr):
    o = tl.program_id(0) * B + tl.arange(0, B)
    tl.store(p + o, tl.load(p + o, mask=o < N) * 2, mask=o < N)


for i in range(30):
    n = 5000 + (i if bad else 0)
    x = torch.ones(n, device="cuda")
    scale[(triton.cdiv(n, 256),)](x, n, 256)  # HERE
    x.sum().item()
