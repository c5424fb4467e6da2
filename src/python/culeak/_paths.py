"""Writes a walk's paths as Python, with the indices merged. Only paths that lead to something are written."""

from itertools import islice

from culeak._arrays import CLOSURE, GRAPH, TRACEBACK
from culeak._introspection import (
    Frame,
    attributes_of,
    derives,
    fields_of,
    locals_of,
    name_of,
    native_member,
    paused_frame_of,
    referents_of,
)
from culeak._owners import is_users
from culeak._walk import Root, Walk

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

ANY_ITEM = "[*]"

_MOST_STEPS, _PILE_LENGTH, _RECORD_LENGTH, _MOST_NAMED_KEYS = 10, 8, 16, 100_000
_WAYS = {".__closure__": CLOSURE, ".tb_frame": TRACEBACK}
_FRAME_STEPS = (".gi_frame", ".cr_frame", ".ag_frame")
# asyncio ends the tasks that still wait with this. It was they that held the memory, and not the exception.
_CANCELLED = ".<CancelledError>"
# A torch.nn.Module shows what is in these as its attributes.
_TABLES_OF_ATTRIBUTES = ("._modules", "._parameters", "._buffers")


def _is_plain_word(key: object) -> bool:
    """Any other key is data, and may be a secret."""
    return type(key) is str and key.isidentifier() and len(key) <= 20 and sum(map(str.isdigit, key)) <= 2


def _steps_of_items(value: "Any", are_attributes: bool) -> "dict[int, str] | None":
    """By the id of each item that has a step of its own. None if it is no container."""
    kind = type(value)
    if derives(kind, dict):
        items = list(dict.items(value)) if are_attributes or dict.__len__(value) <= _RECORD_LENGTH else []
        if are_attributes:
            return {id(item): f".{key}" for key, item in items if type(key) is str and key.isidentifier()}
        is_record = len(items) == 1 or len({id(type(item)) for _, item in items}) > 1
        steps = {id(item): f"[{key!r}]" for key, item in items if is_record and _is_plain_word(key)}
        keys = list(islice(dict.keys(value), _MOST_NAMED_KEYS))
        return {**{id(key): ".keys()" + ANY_ITEM for key in keys if type(key) is not str}, **steps}
    if derives(kind, tuple) and tuple.__len__(value) < _PILE_LENGTH:
        places = referents_of(value) if kind is tuple else tuple.__iter__(value)
        return {id(item): f"[{number}]" for number, item in enumerate(places)}
    is_container = (
        any(derives(kind, base) for base in (list, tuple, set, frozenset)) or name_of(kind) == "deque"
    )
    return {} if is_container else None


def steps_from(value: object, are_attributes: bool = False) -> "tuple[dict[int, str], str]":
    """The steps to its referents by their ids, and that to any other. The step to its __dict__ is empty."""
    items = _steps_of_items(value, are_attributes)
    steps = items or {}
    if not any(type(value) is kind for kind in (dict, list, tuple, set)):
        attributes = attributes_of(value)
        steps.update((id(field), f".{name}") for name, field in fields_of(value))
        steps.update(_steps_of_items(attributes or {}, are_attributes=True) or {})
        steps.update({id(attributes): "", id(type(value)): ".__class__"})
    return steps, "" if items is None else ANY_ITEM


class Path:
    def __init__(self, root: Root) -> None:
        self.root, self.text, self.ways = root, root.name, root.ways
        self.holder = ""  # The text as far as what piles up, once that has been passed.
        self.container, self.item, self.length = (
            -1,
            -1,
            0,
        )  # The longest on it, and which of its items it goes through.
        self.last_step, self.step_count, self.is_at_attributes = "", 0, False

    def copy(self) -> "Path":
        twin = Path(self.root)
        twin.__dict__.update(self.__dict__)
        return twin

    def append(self, step: str) -> None:
        """A chain, such as a linked list's or a graph's, is written once."""
        if step and step == self.last_step != ANY_ITEM:
            self.holder = self.holder or self.text
        elif step and self.step_count <= _MOST_STEPS:
            self.text += step if self.step_count < _MOST_STEPS else "..."
            self.last_step, self.step_count = step, self.step_count + 1


class Paths:
    def __init__(self, walk: Walk) -> None:
        self._walk = walk
        self._paths: dict[int, Path] = {}
        self._steps: dict[int, tuple[dict[int, str], str]] = {}

    def _step(self, index: int, outer: Path) -> "tuple[str, int]":
        walk, parent = self._walk, self._walk.parents[index]
        if index in walk.steps:
            return walk.steps[index]
        if parent not in self._steps:
            self._steps[parent] = steps_from(walk.objects[parent], outer.is_at_attributes)
        steps, other = self._steps[parent]
        step = steps.get(id(walk.objects[index]), other or f".<{name_of(type(walk.objects[index]))}>")
        return step, _WAYS.get(step, 0)

    def _as_paused_local(self, outer: Path, index: int) -> "Root | None":
        """A function that yields or awaits is still running, and its name for something says most."""
        objects, parents = self._walk.objects, self._walk.parents
        parent = objects[parents[index]]
        frame = paused_frame_of(parent)
        # Before 3.11, the frame lies between.
        if type(parent) is Frame and (_CANCELLED in outer.text or outer.last_step.endswith(_FRAME_STEPS)):
            frame = parent
        if frame and is_users(frame.f_code.co_filename):
            for name, value in locals_of(frame):
                if value is objects[index]:
                    return Root(name, frame.f_code.co_name)
        return None

    def _extended(self, outer: Path, index: int) -> Path:
        if outer.ways & GRAPH:
            return outer
        if not outer.holder and (root := self._as_paused_local(outer, index)):
            return Path(root)
        path, parent = outer.copy(), self._walk.parents[index]
        step, ways = self._step(index, outer)
        path.is_at_attributes = not step or step in _TABLES_OF_ATTRIBUTES
        path.append("" if path.is_at_attributes else step)
        path.ways |= ways & ~TRACEBACK if _CANCELLED in outer.text else ways
        if step.endswith(ANY_ITEM):
            container = self._walk.objects[parent]
            length_of = native_member(type(container), "__len__")
            length = length_of(container) if length_of else 0
            if length > path.length:
                path.container, path.item, path.length = parent, index, length
        if not path.holder and (ways & GRAPH or path.length >= _PILE_LENGTH):
            path.holder = outer.text if ways & GRAPH else path.text
        return path

    def to(self, index: int) -> Path:
        unwritten = []
        while index not in self._paths and index not in self._walk.roots:
            unwritten.append(index)
            index = self._walk.parents[index]
        path = self._paths.get(index) or Path(self._walk.roots[index])
        for index in reversed(unwritten):
            path = self._paths[index] = self._extended(path, index)
        return path
