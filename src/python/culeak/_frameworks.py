"""Tells the agent what can be seen only from Python: training steps, and the arrays in CuPy's pools."""

import os
import sys
import threading
from typing import Any

from culeak import _agent

# After this many steps of other optimizers alone, the one that was being counted has been retired.
_PATIENCE = 16


def count_torch_steps(torch: Any) -> None:
    """Ends a cycle at each step of one optimizer, so that a loop with two still counts once."""
    is_compiling = getattr(getattr(torch, "compiler", None), "is_compiling", bool)
    register = getattr(sys.modules.get("torch.optim.optimizer"), "register_optimizer_step_post_hook", None)
    counted, missed = 0, _PATIENCE

    def after_step(optimizer: object, *_: object) -> None:
        nonlocal counted, missed
        # torch.compile can't trace the agent's call, and would break the graph here.
        if is_compiling():
            return
        missed += 1
        if id(optimizer) == counted or missed > _PATIENCE:
            counted, missed = id(optimizer), 0
            _agent.step()

    if register is not None:
        register(after_step)


def watch_cupy(cupy: Any) -> None:
    if os.environ.get("CULEAK_NO_POOLING"):
        cupy.cuda.set_allocator(None)
        cupy.cuda.set_pinned_memory_allocator(None)
        return
    # Bound here, since a module's globals are gone when the last arrays are freed.
    made, freed = _agent.array_made, _agent.array_freed

    class Hook(cupy.cuda.MemoryHook):  # type: ignore[misc]
        name = "culeak"

        def malloc_postprocess(self, *, device_id: int, mem_size: int, mem_ptr: int, **_: object) -> None:
            made(mem_ptr, mem_size, device_id)

        def free_postprocess(self, *, mem_ptr: int, **_: object) -> None:
            freed(mem_ptr)

    # CuPy keeps its hooks per thread, and threading has no public hook that leaves tracing alone.
    run_thread = threading.Thread._bootstrap_inner  # type: ignore[attr-defined]

    def run_hooked_thread(thread: threading.Thread) -> None:
        Hook().__enter__()
        run_thread(thread)

    Hook().__enter__()
    threading.Thread._bootstrap_inner = run_hooked_thread  # type: ignore[attr-defined]
