"""Tells the agent when Python's exit handlers begin. What they free, such as JAX's caches, was held to the end."""

import sys

TYPE_CHECKING = False  # Importing typing would slow the start of every Python.
if TYPE_CHECKING:
    from typing import Any


def _begin_shutdown() -> None:
    # A program that runs the handlers itself may go on working afterwards.
    if sys._getframe().f_back is not None:
        return
    try:
        from culeak import _agent
    except ImportError:  # This Python has no ctypes. The agent still notices when it finalises.
        return
    if _agent.interface is not None:
        _agent.process.culeak_python_shutdown()


def watch(atexit: "Any") -> None:
    """Handlers run in reverse order, so ours is registered anew after each of the program's."""
    register, unregister = atexit.register, atexit.unregister

    def register_before_ours(*arguments: "Any", **keywords: "Any") -> "Any":
        result = register(*arguments, **keywords)
        unregister(_begin_shutdown)
        register(_begin_shutdown)
        return result

    atexit.register = register_before_ours
