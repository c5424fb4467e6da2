"""culeak's interface for Python programs. Outside culeak every call does nothing.

Every Python under culeak imports this package as it starts, so it loads nothing more until it is used.
That is before pytest could rewrite it, which it would warn of: PYTEST_DONT_REWRITE
"""

import os

from culeak import _agent

__all__ = ["is_running", "mark", "snapshot"]

# So that `pytest -p culeak` is enough.
pytest_plugins = ["culeak.pytest_plugin"]


def is_running() -> bool:
    """Whether this process runs under culeak."""
    return _agent.is_present


def mark(name: str = "mark") -> None:
    """Ends one cycle called `name`, so that growth reads "1 MiB per request"."""
    if _agent.is_present:
        _agent.mark(name.encode(errors="replace").partition(b"\0")[0])


def snapshot(path: "str | os.PathLike[str] | None" = None, *, brief: bool = False) -> bool:
    """Scans the process now and writes a capture to `path`, or to a numbered file.

    A `brief` one sums reachable host memory per module, unless it is rising, and is much quicker.
    Returns True once it is written, and False on failure or outside culeak.
    """
    if not _agent.is_present:
        return False
    _agent.look_at_once()
    return _agent.snapshot(os.fsencode(path or ""), path is not None, brief) == 0
