"""Where an agent that came late calls, on a thread of its own."""

from culeak import _agent, _looks

_MOST_HOLDERS = 5
_census_count = 0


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


def look() -> bool:
    """The attachment is about to end. Returns whether the look succeeded."""
    _agent.is_present = False
    _agent.look_at_once()
    return note_holders()
