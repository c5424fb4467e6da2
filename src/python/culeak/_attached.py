"""Where an agent that came late calls, on a thread of its own."""

import gc
import os
import sys
import time

from culeak import _agent, _looks

_MOST_HOLDERS = 5
_TURN_SECONDS = 1.0

_census_count = 0
_programs_settings: "tuple[float, bool] | None" = (
    None  # During a look: its switch interval, and gc.isenabled().
)


def begin() -> None:
    _looks.start_late()
    _agent.is_late = _agent.is_present = True


def note_holders() -> bool:
    """Of all that is live, from before the attach too. Returns whether that succeeded."""
    global _census_count
    _census_count += 1
    holders = _looks.census("of_program")
    for size, name, is_on_gpu in (holders or [])[:_MOST_HOLDERS] or [(0, "", False)]:
        texts = (b"", name.encode(errors="replace").replace(b"\0", b""), *[b""] * 5)
        _agent.add_path(0, _census_count, 0, texts, 0, 0, is_on_gpu, size)
    return holders is not None


def _restore_interval() -> None:
    global _programs_settings
    if _programs_settings and sys.getswitchinterval() == _TURN_SECONDS:
        sys.setswitchinterval(_programs_settings[0])
    _programs_settings = None


def _after_fork_in_child() -> None:
    """The thread that would have put them back is not there."""
    if _programs_settings and _programs_settings[1]:
        gc.enable()
    _restore_interval()


def look() -> bool:
    """The attachment is about to end. Returns whether the look succeeded.

    A walk keeps alive all that it meets. If the program ran on meanwhile, it would need room for one step's
    tensors twice. So this thread asks for long turns, and first lets the others hear of that.
    """
    global _programs_settings
    _agent.is_present = False
    _programs_settings = interval, _ = sys.getswitchinterval(), gc.isenabled()
    sys.setswitchinterval(_TURN_SECONDS)
    try:
        time.sleep(min(2 * interval, _TURN_SECONDS))
        _agent.look_at_once()
        time.sleep(0)
        return note_holders()
    finally:
        _restore_interval()


os.register_at_fork(after_in_child=_after_fork_in_child)
