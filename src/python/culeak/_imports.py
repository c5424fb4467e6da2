"""Adapts a framework, or atexit, once the program has imported it."""

import sys

from culeak import _exit_handlers

TYPE_CHECKING = False  # Importing typing would slow the start of every Python.
if TYPE_CHECKING:
    from typing import Any

_pending = {"torch": "count_torch_steps", "cupy": "watch_cupy"}
_watched = {*_pending, "atexit"}


def _adapt(name: str, module: "Any") -> None:
    if name == "atexit":
        _watched.discard(name)
        _exit_handlers.watch(module)
        return
    try:
        from culeak import _agent, _frameworks

        if _agent.interface is not None and name in _pending:
            _watched.discard(name)
            getattr(_frameworks, _pending.pop(name))(module)
    except Exception as error:  # The program must run on, whatever the framework's version.
        print(f"culeak: cannot look inside {name}: {error!r}", file=sys.stderr)


class _Loader:
    """Stands in for a module's loader until the module runs."""

    def __init__(self, loader: "Any") -> None:
        self._loader = loader

    def __getattr__(self, name: str) -> "Any":
        return getattr(object.__getattribute__(self, "_loader"), name)

    def exec_module(self, module: "Any") -> None:
        module.__loader__ = module.__spec__.loader = self._loader
        self._loader.exec_module(module)
        _adapt(module.__name__, module)


class _Finder:
    def find_spec(self, name: str, path: "Any" = None, target: "Any" = None) -> "Any":
        if name not in _watched or self not in sys.meta_path:
            return None
        for finder in sys.meta_path[sys.meta_path.index(self) + 1 :]:
            spec: Any = finder.find_spec(name, path, target) if hasattr(finder, "find_spec") else None
            if spec is not None:
                if hasattr(spec.loader, "exec_module"):
                    spec.loader = _Loader(spec.loader)
                return spec
        return None


def watch() -> None:
    sys.meta_path.insert(0, _Finder())
    if "atexit" in sys.modules:
        _adapt("atexit", sys.modules["atexit"])
