"""A PyTorch server that is warm before it says that it is ready. See tests/attaching.py.

Given a stand-in for the caching allocator, it runs on PyTorch's CPU build.
"""

import ctypes
import os
import select
import sys

libc = ctypes.CDLL(None)
libc.prctl(0x59616D61, ctypes.c_long(-1))  # Under Yama, any process may attach.
if sys.argv[1:]:
    # It comes before libc10, which it needs. ctypes.CDLL would bind it at once.
    assert libc.dlopen(os.fsencode(sys.argv[1]), os.RTLD_GLOBAL | os.RTLD_LAZY)
    ctypes.CDLL(f"{sys.prefix}/lib/libc10.so", os.RTLD_GLOBAL)

import torch  # noqa: E402

DEVICE = "cpu" if sys.argv[1:] else "cuda"
torch.set_num_threads(1)
model = torch.nn.Linear(512, 512).to(DEVICE).requires_grad_(False)
table = torch.ones(8 << 20, device=DEVICE)
batch = torch.rand(128, 512, device=DEVICE)
expected = model(batch)
history = []


def serve():
    reply = model(batch)
    assert torch.allclose(reply, expected, atol=1e-3)
    history.append(reply.clone())


serve()
print("ready", flush=True)
while not select.select([sys.stdin], [], [], 0.01)[0]:
    serve()
assert all(torch.allclose(reply, expected, atol=1e-3) for reply in history[::50])
print("served", len(history))
