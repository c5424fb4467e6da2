"""The agent's functions, which it puts here itself. The two are shipped together, so this is private."""

import os

TYPE_CHECKING = False  # Importing typing would slow the start of every Python.
if TYPE_CHECKING:
    from collections.abc import Callable
    from types import FrameType
    from typing import Any

    mark: Callable[[bytes], None]
    step: Callable[[], None]
    snapshot: Callable[[bytes, bool, bool], int]  # The path, whether there is one, and whether it is brief.
    begin_shutdown: Callable[[], None]
    note_pinned_in_use: Callable[[int], None]
    array_made: Callable[[int, int, int], None]  # The address, the bytes and the device.
    array_freed: Callable[[int], None]

    start_looking: Callable[[], None]
    look_at_once: Callable[[], None]
    pause_clock: Callable[[bool], None]  # Meanwhile the GIL is kept, and no time counts as work.
    # Calls a function with one argument inside a context manager. Gives None if that fails.
    call_within: Callable[[Any, Callable[[Any], Any], Any], Any]
    on_collection: Callable[[Any, Any], None]

    # For one of the questions below and a list: each hit's index in the list, site, count and bytes.
    # Each block or resource is found only once, until the claims are forgotten.
    find: Callable[[int, list[Any]], list[tuple[int, int, int, int]]]
    forget_claims: Callable[[], None]
    piles: Callable[[], list[int]]  # The sites that keep doubling.
    site_totals: Callable[[int], tuple[int, int, int]]  # The count, the bytes, and whether they are tensors.
    add_path: Callable[
        [int, int, int, tuple[bytes, ...], int, int, int, int], None
    ]  # See struct ledger_path.
    every_nth: Callable[[list[Any], int], list[Any]]  # As a slice does, but without a list's empty places.
    local: Callable[[FrameType, int], object]  # By its number, and only before Python 3.13.

    # Given the interpreter's prefix: the sort, id and count of each site that a test could leak from.
    watched_sites: Callable[[bytes], list[tuple[tuple[int, int], int]] | None]

# Of an object; of the address of an array's data; of such data that autograd has saved; of what an object
# points to; of that and one step more; and of all that its native part leads to. Where that is one of the
# sought objects, the site is 0 and the count is its index.
IS_OBJECT, IS_DATA, IS_SAVED_DATA, IS_SOUGHT, HAS_POINTERS, HAS_NEAR_PARTS, HAS_NATIVE_PARTS = range(7)

_NO_DESCRIPTOR, _INTERFACE_QUERY = 0x7FFFFFFF, 0x43554C4B

try:  # noqa: SIM105
    os.fpathconf(_NO_DESCRIPTOR, _INTERFACE_QUERY)
except OSError:
    pass
is_present = "mark" in globals()
is_late = False  # It was attached to the running process.
