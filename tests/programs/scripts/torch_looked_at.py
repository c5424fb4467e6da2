"""Prints a gradient through a view whose node is out of date, and a tensor that was dropped after a look."""

import gc
import weakref

import numpy
import torch
from culeak import _agent

endless = numpy.broadcast_to(numpy.array(None), (10**5, 10**5))
weight = torch.ones(1, dtype=torch.cfloat, requires_grad=True)
base = weight * 1
view = torch.view_as_real(base)
base.mul_(2)
witness = weakref.ref(dropped := weight * 3)
gc.disable()
with torch.inference_mode():
    _agent.look_at_once()
del dropped
(view.sum() + weight.real.sum()).backward()
print(weight.grad.tolist(), witness())
