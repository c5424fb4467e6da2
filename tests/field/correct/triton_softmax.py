# A Triton kernel is compiled for three widths, and then used many times.
# needs: gpu torch triton
# run => passes clear entries=5
import torch
import triton
import triton.language as tl


@triton.jit
def softmax_rows(source, target, width, BLOCK: tl.constexpr):
    columns = tl.arange(0, BLOCK)
    places = tl.program_id(0) * width + columns
    row = tl.load(source + places, mask=columns < width, other=-float("inf"))
    powers = tl.exp(row - tl.max(row, axis=0))
    tl.store(target + places, powers / tl.sum(powers, axis=0), mask=columns < width)


def softmax(x):
    y = torch.empty_like(x)
    softmax_rows[(x.shape[0],)](x, y, x.shape[1], BLOCK=triton.next_power_of_2(x.shape[1]))
    return y


for _ in range(200):
    for width in (200, 500, 1000):
        x = torch.randn(256, width, device="cuda")
        assert torch.allclose(softmax(x), x.softmax(1), atol=1e-5)
