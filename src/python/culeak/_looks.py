"""Where the agent calls, to learn which variables hold its piles. That may be at any instruction."""

import _thread
import gc
import itertools  # noqa: F401  A look must import nothing: see _load.
import os
import sys
import time

from culeak import _agent
from culeak._owners import is_programs, is_users, read_listings

TYPE_CHECKING = False  # Importing typing would slow the start of every Python.
if TYPE_CHECKING:
    from collections.abc import Callable
    from types import FrameType
    from typing import Any

REASON_PILE, REASON_AT_ONCE, REASON_OUT_OF_MEMORY = range(3)
ANSWER_AGAIN, ANSWER_DONE, ANSWER_SEARCHED = range(3)

# A test may mock these, and must not lose its answers to a look.
getpid, thread_time = os.getpid, time.thread_time

_FIRST_PID = getpid()
_FOLDER = os.path.dirname(__file__)

# These count a pinned block as active after it has been freed.
_MISCOUNTING_TORCHES = ("2.10.", "2.11.", "2.12.")

is_in_collection = False  # Then the thread may be anywhere in the interpreter's own code.
piles_of_imports: "set[int]" = set()
_threads_that_stopped_collector: "list[int]" = []

# In the order that they need each other.
_unloaded = ["_introspection", "_arrays", "_shell", "_walk", "_paths", "_cycles", "_holders"]


def _is_importing_library() -> bool:
    frame: FrameType | None = sys._getframe()
    while frame and not is_users(frame.f_code.co_filename):
        if frame.f_code.co_filename.startswith("<frozen importlib"):
            return True
        frame = frame.f_back
    return False


def _load() -> None:
    """The program may be iterating over sys.modules, so these have had their places there from the start."""
    while _unloaded:
        module = sys.modules[f"culeak.{_unloaded[0]}"]
        loader = sys.modules["_frozen_importlib_external"].SourceFileLoader
        loader(module.__name__, f"{_FOLDER}/{_unloaded[0]}.py").exec_module(module)
        del _unloaded[0]


def _note_pinned_cache() -> None:
    """torch.cuda's own function gives nothing to a script that has only pinned."""
    native = getattr(sys.modules.get("torch._C"), "__dict__", {})
    if "_cuda_hostMemoryStats" not in native or not hasattr(sys.modules.get("torch.cuda"), "is_initialized"):
        return
    # A fork may have inherited the cache's locks while they were held.
    if getpid() == _FIRST_PID or sys.modules["torch.cuda"].is_initialized():
        figures = native["_cuda_hostMemoryStats"]()
        if "active_bytes" not in figures:  # Until 2.10, this one left out the idle blocks.
            _agent.note_pinned_in_use(figures["allocated_bytes"]["current"])
        elif not sys.modules["torch.version"].__version__.startswith(_MISCOUNTING_TORCHES):
            _agent.note_pinned_in_use(figures["active_bytes"]["current"])


def _look(reason: int, may_search: bool) -> int:
    read_listings()
    if reason == REASON_PILE and _is_importing_library():
        piles_of_imports.update(_agent.piles())
        return ANSWER_DONE
    try:
        _load()
        return int(sys.modules["culeak._holders"].look(reason, may_search))
    finally:
        _agent.forget_claims()
        _note_pinned_cache()


def look(reason: int, may_search: bool, in_collection: bool) -> int:
    """A search goes through the libraries' objects too."""
    global is_in_collection
    is_in_collection = in_collection
    try:
        answer = _undisturbed(lambda: _look(reason, may_search))
    finally:
        is_in_collection = False
    return ANSWER_DONE if answer is False else int(answer)


def census(name: str) -> "list[tuple[int, str, bool]] | None":
    """Calls that function of _census. It may fail, since other threads change what it walks."""

    def count() -> object:
        read_listings()
        _load()
        from culeak import _census

        return getattr(_census, name)()

    _agent.pause_clock(True)
    try:
        for _ in range(2):
            holders = _undisturbed(count)
            if isinstance(holders, list):
                return holders
        return None
    finally:
        _agent.pause_clock(False)


def _undisturbed(work: "Callable[[], object]") -> "Any":
    # torch.compile would try to compile each function that is called from here.
    frames = sys.modules.get("torch._C._dynamo.eval_frame")
    compiler = frames.set_eval_frame(None) if frames else None
    # A collection would run the program's finalisers, and free the very cycles that are to be named.
    was_collecting = gc.isenabled()
    _threads_that_stopped_collector.extend([_thread.get_ident()] * was_collecting)
    gc.disable()
    try:
        return work()
    except Exception as error:
        if is_programs(error) or "CULEAK_RAISE_IN_LOOKS" in os.environ:  # The tests set that.
            raise
        return False
    finally:
        if was_collecting:
            gc.enable()
            _threads_that_stopped_collector.clear()
        if frames:
            frames.set_eval_frame(compiler)


def look_at_exit() -> None:
    """Most programs have no pile but what their imports made."""
    if (
        not _unloaded
        or "torch" in sys.modules
        or any(_agent.site_totals(site)[1] >> 22 for site in _agent.piles())
    ):
        _agent.look_at_once()


def _after_fork_in_child() -> None:
    """The thread that would have turned the collector on again may not be there."""
    if any(thread != _thread.get_ident() for thread in _threads_that_stopped_collector):
        gc.enable()
        _threads_that_stopped_collector.clear()


def _reserve_places() -> None:
    for name in _unloaded:
        sys.modules[f"culeak.{name}"] = type(sys)(f"culeak.{name}")


def start_late() -> None:
    """For each attachment. It leaves no callback behind."""
    _reserve_places()
    _load()
    sys.modules["culeak._holders"].forget_history()
    _agent.start_looking()


def start() -> None:
    _reserve_places()
    _agent.start_looking()
    gc.callbacks.append(_agent.on_collection)


os.register_at_fork(after_in_child=_after_fork_in_child)
