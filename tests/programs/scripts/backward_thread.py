"""Plays PyTorch, whose backward() has a thread of its own call Python for a compiled or custom function."""

import _thread

import culeak

AUTOGRAD = """
def apply(done):
    gradients.append(bytes(100_000))
    done.release()

def _engine_run_backward():
    done = _thread.allocate_lock()
    done.acquire()
    bytes(1000 + len(gradients))
    _thread.start_new_thread(apply, (done,))
    done.acquire()
"""
torch = {"_thread": _thread, "gradients": []}
exec(compile(AUTOGRAD, "/site-packages/torch/autograd/function.py", "exec"), torch)
for _ in range(40):
    torch["_engine_run_backward"]()  # The line
    culeak.mark()
