"""Adapts a framework once the program has imported it."""

import sys

from culeak import _agent, _exit_handlers, _looks

TYPE_CHECKING = False  # Importing typing would slow the start of every Python.
if TYPE_CHECKING:
    from typing import Any

_pending = {"torch": "count_torch_steps", "cupy": "watch_cupy"}


def _adapt(name: str, module: "Any") -> None:
    try:
        from culeak import _frameworks

        if name in _pending:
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
        if name not in _pending or self not in sys.meta_path:
            return None
        for finder in sys.meta_path[sys.meta_path.index(self) + 1 :]:
            spec: Any = finder.find_spec(name, path, target) if hasattr(finder, "find_spec") else None
            if spec is not None:
                if hasattr(spec.loader, "exec_module"):
                    spec.loader = _Loader(spec.loader)
                return spec
        return None


def watch_late() -> None:
    """For culeak.start(), which may come after the frameworks."""
    if not any(type(finder) is _Finder for finder in sys.meta_path):
        sys.meta_path.insert(0, _Finder())
    for name in [name for name in _pending if name in sys.modules]:
        _adapt(name, sys.modules[name])


def watch() -> None:
    if _agent.is_present:
        sys.meta_path.insert(0, _Finder())
        _exit_handlers.watch()
        _looks.start()
