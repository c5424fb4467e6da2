"""Finds the reference cycles that no variable leads to, once a walk has met all that one does."""

import gc

from culeak._introspection import derives, name_of, referents_of
from culeak._looks import thread_time
from culeak._paths import steps_from
from culeak._walk import Root, Walk

_MOST_OBJECTS = 64


def _all_but_tuples() -> "list[object]":
    """A tuple that is being built must not be referred to once the program goes on."""
    objects = gc.get_objects()
    try:
        return [value for value in objects if type(value) is not tuple]
    finally:
        objects.clear()  # It has this function's iterator, and would be in a cycle.


def _cycle_through(start: object, seen: "set[int]") -> "list[object]":
    """The objects on a shortest one, from `start` to itself; or none."""
    ways: list[list[object]] = [[start]]
    met = {id(start)}
    for way in ways:
        for child in referents_of(way[-1])[:_MOST_OBJECTS]:
            if child is start:
                return [*way, start]
            if (
                id(child) not in seen
                and id(child) not in met
                and len(ways) < _MOST_OBJECTS
                and gc.is_tracked(child)
            ):
                met.add(id(child))
                ways.append([*way, child])
    return []


def _written(cycle: "list[object]") -> str:
    text, step = name_of(type(cycle[0])), "?"
    for outer, inner in zip(cycle, cycle[1:]):
        steps, other = steps_from(outer, are_attributes=not step)
        step = steps.get(id(inner), other or f".<{name_of(type(inner))}>")
        text += step
    return text


def unmet_by(walk: Walk) -> "list[object]":
    """Each is garbage, or else native code holds it."""
    return [
        value for value in _all_but_tuples() if id(value) not in walk.seen and not derives(type(value), type)
    ]


def add_cycles(walk: Walk, unmet: "list[object]", deadline: float) -> None:
    """Each becomes a root, named after a type on it. A class says more than a container does."""
    for value in sorted(
        unmet, key=lambda value: name_of(type(value)) in ("dict", "list", "cell", "method", "traceback")
    ):
        cycle = [] if id(value) in walk.seen else _cycle_through(value, walk.seen)
        if cycle:
            walk.add_root(value, Root(name_of(type(value)), cycle=_written(cycle)))
        if not walk.run(deadline) or thread_time() > deadline:
            return
