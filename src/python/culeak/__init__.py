"""culeak's interface for Python programs. Outside culeak every call does nothing.

Every Python under culeak imports this package as it starts, so it loads nothing more until it is used.
That is before pytest could rewrite it, which it would warn of: PYTEST_DONT_REWRITE
"""

import os

__all__ = ["is_running", "mark", "snapshot"]

# So that `pytest -p culeak` is enough.
pytest_plugins = ["culeak.pytest_plugin"]


def is_running() -> bool:
    """Whether this process runs under culeak."""
    from culeak._agent import interface

    return interface is not None


def mark(name: str = "mark") -> None:
    """Ends one cycle called `name`, so that growth reads "1 MiB per request"."""
    from culeak._agent import interface

    if interface is not None:
        interface.mark(name.encode(errors="replace"))


def snapshot(path: "str | os.PathLike[str] | None" = None, *, brief: bool = False) -> bool:
    """Scans the process now and writes a capture to `path`, or to a numbered file.

    A `brief` one sums reachable host memory per module, unless it is rising, and is much quicker.
    Returns True once it is written, and False on failure or outside culeak.
    """
    from culeak._agent import interface, process

    name = None if path is None else os.fsencode(path)
    return interface is not None and bool(process.culeak_python_snapshot(name, brief) == 0)
