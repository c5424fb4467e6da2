"""`%%culeak`, which shows what a cell has left behind.

The line is taken out and IPython runs the cell as any other. So Out, _ and the traceback are as they would
have been, and the report comes once they are set.
"""

import linecache
import os
import sys
import tempfile
from collections.abc import Iterator
from typing import Any

from culeak import _inside, _looks

_MAGIC = "%%culeak"
_LEAST_BYTES, _MOST_ENTRIES, _MOST_KEPT = 1 << 20, 8, 5
_LEAST_NAMELESS_BYTES = 8 << 20  # IPython takes a few MiB to show its first traceback.
_NOT_HANDLES = ("host", "mmap", "object", "tensor", "device", "managed", "pinned")


def _is_magic(line: str) -> bool:
    return line.strip() == _MAGIC


def _strip_magic(lines: "list[str]") -> "list[str]":
    """An empty line keeps the numbers of the others, but another cell magic must come first."""
    if not lines or not _is_magic(lines[0]):
        return lines
    return lines[1:] if "".join(lines[1:2]).startswith("%%") else ["\n", *lines[1:]]


def _size(size_bytes: int) -> str:
    return f"{size_bytes / (1 << 30):.1f} GiB" if size_bytes >> 30 else f"{size_bytes / (1 << 20):.1f} MiB"


def _holder(holder: "dict[str, Any] | None") -> str:
    if not holder or not holder["path"]:
        return "No variable was seen to hold it."
    scope = f" in {holder['function']}()" if holder["function"] else ""
    items = f": a {holder['container']} of {holder['length']:,}" if holder["containers"] == 1 else ""
    shape = f"{',' if items else ':'} {holder['shape']}" if holder["shape"] else ""
    return f"Held by {holder['path']}{scope}{items}{shape}."


def _entries(report: _inside.Report) -> "list[dict[str, Any]]":
    """The kernel's own messages and caches leave a little in every cell. A pool's idle part is nobody's."""
    pools = {finding["entry"] for finding in report.data["findings"] if finding["pool"] or finding["known"]}
    yours = {finding["entry"] for finding in report.data["findings"] if finding["owner"] == "program"}
    return [
        entry
        for entry in report.data["entries"]
        if entry["id"] not in pools
        and (
            entry["bytes"] >= (_LEAST_BYTES if entry["file"] or entry["holder"] else _LEAST_NAMELESS_BYTES)
            or (entry["id"] in yours and any(part["kind"] not in _NOT_HANDLES for part in entry["parts"]))
        )
    ]


class _Watcher:
    def __init__(self, shell: Any) -> None:
        self._shell = shell
        self._folder: tempfile.TemporaryDirectory[str] | None = None
        self._must_stop = False
        self._cell: Any = None

    def _path(self, name: str) -> str:
        assert self._folder
        return os.path.join(self._folder.name, name)

    def _place(self, entry: "dict[str, Any]") -> "Iterator[str]":
        file, line = entry["file"], entry["line"]
        if not file:
            return
        name_cell = getattr(self._shell.compile, "format_code_name", None)  # From IPython 8 on.
        name = (name_cell and name_cell(file) or [os.path.basename(file)])[-1]
        yield f"  {name}:{line}  {linecache.getline(file, line or 0).strip()}".rstrip()

    def _lines(self, report: _inside.Report) -> "Iterator[str]":
        entries = _entries(report)
        total_bytes = sum(entry["bytes"] for entry in entries)
        if entries:
            yield f"culeak: this cell left {_size(total_bytes) if total_bytes >> 19 else 'handles'} behind"
        else:
            yield "culeak: no line of this cell was seen to leave 1 MiB or a GPU handle behind"
        for process in report.data["processes"]:
            yield from (f"GAP  {gap}" for gap in process["gaps"])
        for entry in entries[:_MOST_ENTRIES]:
            yield from ("", entry["title"].lstrip("+"), *self._place(entry), f"  {_holder(entry['holder'])}")
        if entries[_MOST_ENTRIES:]:
            yield from ("", f"... and {len(entries) - _MOST_ENTRIES} more.")
        kept = (_looks.census("of_shell") or [])[:_MOST_KEPT]
        in_traceback = {name.startswith(sys.modules["culeak._shell"].IN_TRACEBACK) for _, name, _ in kept}
        if kept:
            yield from ("", "IPython itself holds these, whatever you delete:")
        for size, name, is_on_gpu in kept:
            yield f"  {_size(size)}{' on the GPU' * is_on_gpu}  {name}"
        if False in in_traceback:
            yield "  `%reset -f out` drops the results, but for the last three. For those, add:"
            yield "  `get_ipython().user_ns_hidden.update(_='', __='', ___='')`"
        if True in in_traceback:
            yield "  `import sys, traceback; traceback.clear_frames(sys.last_traceback)` drops those locals."

    def _end(self) -> None:
        if self._folder:
            self._folder.cleanup()
        if self._must_stop:
            _inside.stop()
        self._folder, self._must_stop = None, False

    def before_cell(self, cell: Any) -> None:
        if self._folder or not _is_magic(cell.raw_cell.lstrip().partition("\n")[0]):
            return
        self._cell, self._folder = cell, tempfile.TemporaryDirectory(prefix="culeak-")
        try:
            self._must_stop = not _inside.is_started()
            _inside.start()
            _inside.save(self._path("before.db"))
        except (RuntimeError, OSError) as error:
            self._end()
            print(error, file=sys.stderr)

    def after_cell(self, result: Any) -> None:
        # A cell may run others, as %%capture does.
        if not self._folder or (result and result.info is not self._cell):
            return
        try:
            _inside.save(self._path("after.db"))
            report = _inside.judge(self._path(""), ["diff", self._path("before.db"), self._path("after.db")])
            print("\n".join(self._lines(report)))
        except (RuntimeError, OSError) as error:
            print(error, file=sys.stderr)
        finally:
            self._end()

    def run_cell(self, line: str, cell: str) -> None:
        """Runs the cell, and shows what memory it has left behind and who holds that. It takes no options."""
        if line.strip():
            raise sys.modules["IPython.core.error"].UsageError(f"{_MAGIC} takes no options")
        self._shell.run_cell(f"{_MAGIC}\n{cell}")


_watchers: "dict[int, _Watcher]" = {}


def load(shell: Any) -> None:
    watcher = _watchers[id(shell)] = _Watcher(shell)
    shell.input_transformers_cleanup.append(_strip_magic)
    shell.events.register("pre_run_cell", watcher.before_cell)
    shell.events.register("post_run_cell", watcher.after_cell)
    # For help and completion, and for whoever calls the magic by name.
    shell.register_magic_function(watcher.run_cell, "cell", "culeak")


def unload(shell: Any) -> None:
    watcher = _watchers.pop(id(shell))
    shell.input_transformers_cleanup.remove(_strip_magic)
    shell.events.unregister("pre_run_cell", watcher.before_cell)
    shell.events.unregister("post_run_cell", watcher.after_cell)
    del shell.magics_manager.magics["cell"]["culeak"]
