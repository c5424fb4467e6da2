"""Is looked at inside calls, where the piles have shorter names. A line's comment has the path to expect."""

import contextlib
import os

import culeak

SIZE, CYCLES = 100_000, 40


class Layer:
    def __init__(self):
        self.seen = []

    def forward(self, scratch, is_last):
        self.seen.append(bytes(SIZE))  # model.layers[*].seen[*]
        scratch.append(bytes(SIZE))  # model.parts[0].scratch[*]
        culeak.mark()
        if is_last:
            culeak.snapshot(brief=True)
            os._exit(0)


class Part:
    def __init__(self):
        self.scratch, self.extra = [], []


class Model:
    def __init__(self):
        self.layers, self.parts = [Layer()], (Part(),)

    @contextlib.contextmanager
    def running(self):
        yield

    def forward(self, is_last):
        extra = self.parts[0].extra
        extra.append(bytes(SIZE))  # model.parts[0].extra[*]
        self.layers[0].forward(self.parts[0].scratch, is_last)


def train(history):
    shared = []
    callbacks.append(lambda: shared)
    forward = model.running()(model.forward)  # The standard library calls it.
    for number in range(CYCLES):
        history.append(bytes(SIZE))  # history[*]
        shared.append(bytes(SIZE))  # shared[*]
        forward(number == CYCLES - 1)


model, callbacks = Model(), []
with contextlib.ExitStack() as stack:
    stack.callback(train, [])
