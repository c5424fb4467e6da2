"""Keeps a tensor at each step in many ways. A line's comment has the path that holds what it makes."""

import os
import signal
import sys

if sys.argv[1:]:
    __import__("ctypes").CDLL(sys.argv[1], os.RTLD_GLOBAL)

import numpy as np
import torch
from torch.overrides import TorchFunctionMode

SHAPE = (64, 512)


class Recorder(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.seen = []

    def forward(self, x):
        self.seen.append(x.detach().clone())  # model.recorder.seen[*]
        return x


class Model(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.layer, self.recorder = torch.nn.Linear(512, 512), Recorder()

    def forward(self, x):
        return self.recorder(self.layer(x))


class Watcher(TorchFunctionMode):
    def __torch_function__(self, function, types, arguments=(), keywords=None):
        assert "/lib/culeak/" not in sys._getframe(1).f_code.co_filename, "a look ran the program's mode"
        return function(*arguments, **(keywords or {}))


# As an installed package's would be, or every tensor would come from its line.
Watcher.__torch_function__.__code__ = Watcher.__torch_function__.__code__.replace(
    co_filename="/site-packages/mode.py"
)


def never_unpack(packed):
    raise SystemExit("a look ran an unpack hook")


def main():
    total = 0
    for _ in range(40):
        optimizer.zero_grad()
        model(torch.randn(SHAPE)).mean().backward()
        views.append(torch.randn(SHAPE)[0])  # views[*]
        total = total + torch.randn(SHAPE, requires_grad=True).exp().sum()  # total.grad_fn
        with torch.autograd.graph.saved_tensors_hooks(torch.Tensor.detach, never_unpack):
            packed.append(model.layer.bias.expand(SHAPE).exp().sum())  # packed[*].grad_fn
        leaves.append(torch.zeros(1).expand(SHAPE).requires_grad_())
        (leaves[-1] * 2).sum().backward()  # leaves[*].grad
        arrays.append(np.ones(SHAPE)[:1])  # arrays[*]
        futures.append(torch.futures.Future())
        futures[-1].set_result(torch.randn(512, 512))  # futures[*].<Tensor>
        optimizer.step()


model = Model()
optimizer = torch.optim.SGD(model.parameters(), 1e-3)
views, packed, leaves, arrays, futures = [], [], [], [], []


def check_torch_functions(number, frame):
    if torch._C._is_torch_function_all_disabled():
        os._exit(4)


signal.signal(signal.SIGALRM, check_torch_functions)
signal.setitimer(signal.ITIMER_REAL, 0.005, 0.005)
with Watcher():
    main()
signal.setitimer(signal.ITIMER_REAL, 0)
