"""What IPython keeps without being asked: the results of cells, and the last traceback."""

import sys

from culeak._introspection import attributes_of, locals_of, members_of

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator
    from typing import Any

IN_TRACEBACK = "the last traceback's "


def find_shell() -> object:
    """None outside IPython."""
    kind = (attributes_of(sys.modules.get("IPython.core.interactiveshell")) or {}).get("InteractiveShell")
    return members_of(kind).get("_instance") if isinstance(kind, type) else None


def variables_of(shell: object) -> "dict[str, Any]":
    """Those that it has put among the user's, such as Out, _ and _3."""
    hidden = (attributes_of(shell) or {}).get("user_ns_hidden")
    return dict(hidden) if type(hidden) is dict else {}


def kept_by(shell: object) -> "Iterator[tuple[str, str, object]]":
    """The name, the function if it is a local, and the value."""
    variables = variables_of(shell)
    results = variables.get("_oh")
    for number, value in list(results.items()) if type(results) is dict else ():
        if type(number) is int:
            yield f"Out[{number}]", "", value
    for name in ("_", "__", "___"):
        yield name, "", variables.get(name)
    entry = getattr(sys, "last_traceback", None) if shell else None
    while entry is not None:
        code = entry.tb_frame.f_code
        if "/IPython/" not in code.co_filename:
            for name, value in locals_of(entry.tb_frame):
                yield IN_TRACEBACK + name, code.co_name, value
        entry = entry.tb_next
