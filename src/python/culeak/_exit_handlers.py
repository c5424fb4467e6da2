"""Tells the agent when Python's exit handlers begin. What they free was held to the end.

That is also the last moment at which the program's globals can be looked at.
"""

import atexit
import sys

from culeak import _agent, _looks

TYPE_CHECKING = False  # Importing typing would slow the start of every Python.
if TYPE_CHECKING:
    from typing import Any


class _Beginning:
    _has_begun = False

    def __call__(self) -> None:
        # A program that runs the handlers itself may go on working afterwards.
        if sys._getframe().f_back is not None:
            return
        if not self._has_begun:
            self._has_begun = True
            _agent.begin_shutdown()
            _looks.look_at_exit()

    def __eq__(self, other: object) -> bool:
        """unregister compares every handler, and the program's own __eq__ may not expect this one."""
        return self is other


class _Register:
    """Handlers run in reverse order, so ours follows each of the program's.

    Like the built-in function, and unlike one written in Python, this does not become a method in a class.
    """

    def __init__(self, register: "Any") -> None:
        self._register, self._beginning = register, _Beginning()
        register(self._beginning)

    def __call__(self, /, *arguments: "Any", **keywords: "Any") -> "Any":
        result = self._register(*arguments, **keywords)
        self._register(self._beginning)
        return result

    def __getattr__(self, name: str) -> "Any":
        return getattr(object.__getattribute__(self, "_register"), name)


def watch() -> None:
    atexit.register = _Register(atexit.register)
