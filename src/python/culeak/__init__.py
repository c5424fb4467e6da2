"""culeak's interface for Python programs. Until culeak records, marks and snapshots do nothing.

Every Python under culeak imports this package as it starts, so it loads nothing more until it is used.
That is before pytest could rewrite it, which it would warn of: PYTEST_DONT_REWRITE
"""

import os

from culeak import _agent

TYPE_CHECKING = False  # Importing typing would slow the start of every Python.
if TYPE_CHECKING:
    from typing import Any

    from culeak._inside import Report

__all__ = ["is_running", "mark", "report", "snapshot", "start", "stop"]

# So that `pytest -p culeak` is enough.
pytest_plugins = ["culeak.pytest_plugin"]


def is_running() -> bool:
    """Whether this process runs under culeak, or culeak is attached to it."""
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


def start() -> None:
    """Begins to record what this process allocates, unless culeak does so already."""
    from culeak import _inside

    _inside.start()


def report(path: "str | os.PathLike[str] | None" = None) -> "Report":
    """What has grown since start(), and who holds it. Recording goes on. A capture is kept at `path`."""
    from culeak import _inside

    return _inside.report(path)


def stop() -> None:
    """Ends what start() began."""
    from culeak import _inside

    _inside.stop()


def load_ipython_extension(shell: "Any") -> None:
    """`%load_ext culeak` adds `%%culeak`."""
    from culeak import _notebook

    _notebook.load(shell)


def unload_ipython_extension(shell: "Any") -> None:
    from culeak import _notebook

    _notebook.unload(shell)
