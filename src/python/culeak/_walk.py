"""A breadth-first walk of Python's objects, so that the first path to each is a shortest one.

It keeps every object that it has met, since an id is unique only among living ones. All go when it does.
"""

import itertools
import sys

from culeak import _agent
from culeak._arrays import LIBRARY, MOST_ITEMS, TRACEBACK, Reader, reader_for
from culeak._introspection import (
    HAS_GIL,
    Frame,
    Module,
    attempt,
    attributes_of,
    derives,
    is_native,
    locals_of,
    members_of,
    name_of,
    referents_of,
)
from culeak._looks import thread_time
from culeak._owners import is_culeaks, is_users
from culeak._shell import find_shell, kept_by, variables_of

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator
    from types import FrameType
    from typing import Any

LEAF, PLAIN, BUFFERED, OPAQUE, CLASS, FRAME = range(6)
_KNOWN_SORTS = {
    **dict.fromkeys(
        map(id, (str, bytes, int, float, complex, bool, type(None), type(is_users.__code__))), LEAF
    ),
    **dict.fromkeys(map(id, (list, dict, set, frozenset, bytearray)), BUFFERED),
    id(Frame): FRAME,
}

# The items of a long container share MOST_ITEMS among them.
_LEAST_ITEMS, _LONG_ITEMS = 16, 256

# A longer path is no good name, and each node of a long chain may point back at its owner.
_MOST_STEPS_TO_NAME = 24


class Root:
    def __init__(self, name: str, scope: str = "", ways: int = 0, cycle: str = "") -> None:
        self.name, self.scope, self.ways, self.cycle = name, scope, ways, cycle


def _frames_from(frame: "FrameType | None") -> "list[FrameType]":
    """Outermost first, since a caller's name for something is the more lasting.

    culeak's own are left out: they hold the walk, and that cycle would keep all that it met alive.
    """
    frames = []
    while frame is not None:
        if not is_culeaks(frame.f_code.co_filename):
            frames.append(frame)
        frame = frame.f_back
    return frames[::-1]


def _is_passing(name: str, frame: "FrameType") -> bool:
    """Whether a local is likely to be a brief name for something that has a lasting one, as `self` is."""
    code, caller = frame.f_code, frame.f_back
    is_called_back = caller is not None and not is_users(caller.f_code.co_filename)
    return is_called_back or name in code.co_varnames[: code.co_argcount + code.co_kwonlyargcount]


def _frames_of_failure(is_in_shell: bool) -> "Iterator[FrameType]":
    """An exception has ended them, and they still have their locals. A shell goes on after one."""
    for entry in (sys.exc_info()[2], None if is_in_shell else getattr(sys, "last_traceback", None)):
        while entry is not None:
            yield entry.tb_frame
            entry = entry.tb_next


class Walk:
    def __init__(self) -> None:
        # By index, in the order that they were met.
        self.objects: list[Any] = []
        self.parents: list[int] = []
        self.weights: list[int] = []  # How many it stands for.
        self.budgets: list[int] = []
        self.roots: dict[int, Root] = {}
        self.steps: dict[
            int, tuple[str, int]
        ] = {}  # Those that are no edges of the collector's, with their ways.
        self.done = 0

        # Indices of those that are to be asked about in another way. Whoever does so empties the first two.
        self.arrays: list[int] = []
        self.buffered: list[int] = []
        self.opaque: list[int] = []

        self.readers: dict[int, Reader] = {}
        self._sorts = dict(_KNOWN_SORTS)
        self._library_classes: list[int] | None = []
        self._users_modules: set[str] = set()
        self._passing: dict[int, int] = {}  # The indices of the roots that are passing locals, by id.
        self._shell = find_shell()
        self._shells_variables = variables_of(self._shell)
        # The oldest thread first, since it has the lasting names for what it gave the others.
        self._frames = [
            *itertools.chain(
                *map(_frames_from, reversed(sys._current_frames().values()) if HAS_GIL else [sys._getframe()])
            ),
            *_frames_of_failure(self._shell is not None),
        ]
        self._modules = [
            (name, attributes_of(module) or {})
            for name, module in list(sys.modules.items())
            if derives(type(module), Module)
        ]
        self.seen = {
            *map(id, self._frames),
            *map(id, list(sys.modules.values())),
            *(id(names) for _, names in self._modules),
            id(self),
            id(self.__dict__),
            id(None),
            id(self._shell),
        }

    def add(self, value: object, parent: int, weight: int = 1, budget: int = MOST_ITEMS) -> "int | None":
        if id(value) in self.seen or (not HAS_GIL and type(value) is memoryview):
            return None
        self.seen.add(id(value))
        self.objects.append(value)
        self.parents.append(parent)
        self.weights.append(weight)
        self.budgets.append(budget)
        return len(self.objects) - 1

    def add_root(self, value: object, root: Root, is_passing: bool = False) -> None:
        index = self.add(value, -1)
        if index is not None:
            self.roots[index] = root
            if is_passing:
                self._passing[id(value)] = index

    def _prefer_lasting_name(self, key: int, parent: int) -> "int | None":
        """Puts a passing local beneath a variable further out that leads to it, and then gives its index.

        Otherwise a holder's name would depend on where the program happened to be at the look.
        """
        index, root = self._passing[key], parent
        for _ in range(_MOST_STEPS_TO_NAME):
            if root in self.roots:
                break
            root = self.parents[root]
        # A closure's cell is the very same variable.
        if root not in self.roots or root >= index or name_of(type(self.objects[parent])) == "cell":
            return None
        del self._passing[key], self.roots[index]
        self.parents[index] = parent
        return index

    def _add_globals(self, module: object, names: "dict[str, object]", ways: int) -> None:
        prefix = "" if type(module) is not str or module == "__main__" else f"{module}."
        for name, value in list(dict.items(names)):
            if type(name) is not str or name.startswith("__"):
                continue
            if prefix or self._shells_variables.get(name) is not value:
                self.add_root(value, Root(prefix + name, ways=ways))

    def _add_locals(self, are_users: bool) -> None:
        for frame in self._frames:
            if is_users(frame.f_code.co_filename) != are_users:
                continue
            if are_users and id(frame.f_globals) not in self.seen:
                self.seen.add(id(frame.f_globals))
                self._add_globals(None, frame.f_globals, 0)
            for name, value in locals_of(frame):
                root = Root(name, frame.f_code.co_name, 0 if are_users else LIBRARY)
                self.add_root(value, root, are_users and _is_passing(name, frame))

    def _is_users_module(self, name: str, names: "dict[str, object]") -> bool:
        file = names.get("__file__")
        return is_users(file) if type(file) is str else name == "__main__"

    def add_users_roots(self) -> None:
        own = [module for module in self._modules if self._is_users_module(*module)]
        self._users_modules = {name for name, _ in own}
        for name, names in sorted(own, key=lambda module: module[0] != "__main__"):
            self._add_globals(name, names, 0)
        self._add_locals(are_users=True)

    def add_shells_roots(self) -> None:
        for name, scope, value in kept_by(self._shell):
            self.add_root(value, Root(name, scope, TRACEBACK if scope else 0))

    def add_libraries_frames(self) -> None:
        self._add_locals(are_users=False)

    def add_libraries_globals(self, with_classes: bool = True) -> None:
        """The classes are those that have been met, and their members go to whatever led to them."""
        for name, names in self._modules:
            if not name.startswith("culeak"):
                self._add_globals(name, names, LIBRARY)
        postponed, self._library_classes = self._library_classes or [], None
        for index in postponed if with_classes else ():
            self._add_members(index)

    def _sort_of(self, kind: type) -> int:
        reader = reader_for(kind)
        if reader:
            self.readers[id(kind)] = reader
            return BUFFERED if reader.has_pointers else PLAIN
        if derives(kind, type):
            return CLASS
        if is_native(kind):
            return OPAQUE
        return BUFFERED if any(derives(kind, base) for base in (list, dict, set, bytearray)) else PLAIN

    def add_step(self, index: int, step: str, value: object, ways: int, stride: int = 1) -> None:
        if id(value) in self._passing:
            child = self._prefer_lasting_name(id(value), index)
        else:
            child = self.add(value, index, self.weights[index] * stride, self.budgets[index])
        if child is not None:
            self.steps[child] = (step, ways)

    def _add_edges(self, index: int, reader: Reader) -> None:
        edges = attempt(reader.edges, self.objects[index]) or ()
        stride = reader.stride(self.objects[index]) if len(edges) > _LONG_ITEMS else 1
        for step, value, ways in edges:
            self.add_step(index, step, value, ways, stride if step == "[*]" else 1)

    def _add_members(self, index: int) -> None:
        for name, value in list(members_of(self.objects[index]).items()):
            if type(name) is str and not name.startswith("__"):
                self.add_step(index, f".{name}", value, 0)

    def _visit_class(self, index: int) -> None:
        module = members_of(self.objects[index]).get("__module__")
        if self._library_classes is None or (type(module) is str and module in self._users_modules):
            self._add_members(index)
        else:
            self._library_classes.append(index)

    def _add_referents(self, index: int, value: object) -> None:
        weight, budget = self.weights[index], self.budgets[index]
        children = value if type(value) is list and HAS_GIL else referents_of(value)
        stride = (
            1 if len(children) <= budget else len(children) // budget + 1 | 1
        )  # Odd, for keys and values.
        children, weight = _agent.every_nth(children, stride), weight * stride
        if not HAS_GIL:  # Another thread may be about to resize what one shows.
            children = [child for child in children if type(child) is not memoryview]
        if len(children) > _LONG_ITEMS:
            budget = max(budget // len(children), _LEAST_ITEMS)
        seen = self.seen
        new = {id(child): child for child in children if id(child) not in seen}
        if new:
            seen.update(new)
            self.objects += new.values()
            self.parents += [index] * len(new)
            self.weights += [weight] * len(new)
            self.budgets += [budget] * len(new)
        if self._passing and len(new) < len(children):
            for key in self._passing.keys() & map(id, children):
                self._prefer_lasting_name(key, index)

    def run(self, deadline: float) -> bool:
        """Returns whether it came to the end in time."""
        objects, sorts = self.objects, self._sorts
        while self.done < len(objects):
            index = self.done
            if not index % 64 and thread_time() > deadline:
                return False
            self.done += 1
            value = objects[index]
            kind = type(value)
            sort = sorts.get(id(kind))
            if sort == LEAF:
                continue
            if sort is None:
                sort = sorts[id(kind)] = self._sort_of(kind)
            if sort == CLASS:
                self._visit_class(index)
                continue
            if sort == FRAME:
                for name, local in locals_of(value):
                    self.add_step(index, f".f_locals[{name!r}]", local, 0)
            elif sort != PLAIN:
                (self.buffered if sort == BUFFERED else self.opaque).append(index)
            if id(kind) in self.readers:
                self.arrays.append(index)
                self._add_edges(index, self.readers[id(kind)])
            self._add_referents(index, value)
        return True
