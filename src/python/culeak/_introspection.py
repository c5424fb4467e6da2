"""Reads objects without running any code of theirs: no __getattribute__, property, __hash__ or __repr__."""

import gc
import sys

from culeak import _agent, _looks
from culeak._owners import is_programs

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import AsyncIterator, Callable
    from types import FrameType
    from typing import Any

_OF_TYPES: "dict[str, Any]" = dict(type.__dict__)
_Member, _Getter = type(_OF_TYPES["__basicsize__"]), type(_OF_TYPES["__name__"])
_NATIVE_MEMBERS = (_Member, _Getter, type(list.__len__), type(list.append))
Module, Frame, Function = type(sys), type(sys._getframe()), type(lambda: None)

# The interpreter's own getters that only fetch a field.
_PLAIN_GETTERS = {"__traceback__", "__context__", "__cause__", "args", "tb_next", "tb_frame"}
_PLAIN_GETTERS |= {"__defaults__", "__kwdefaults__", "cell_contents", "__self__"}
_HAS_FAST_LOCALS, _HAS_MANAGED_DICT, _IS_IMMUTABLE, _IS_MADE_AT_RUN_TIME = 1, 1 << 4, 1 << 8, 1 << 9
_WORD_BYTES = 8

# Without it, other threads run on during a look, and reading their frames can crash.
HAS_GIL = "t" not in sys.abiflags


def _prefixes_of_pausing_types() -> "dict[int, str]":
    """By id. Cython's look alike, but asking one for its frame makes a frame that keeps the caller's."""

    async def coroutine() -> None:
        pass

    async def stream() -> "AsyncIterator[None]":
        yield

    sample = coroutine()
    sample.close()
    return {id(type(one for one in "")): "gi_", id(type(sample)): "cr_", id(type(stream())): "ag_"}


_PAUSING_TYPES = _prefixes_of_pausing_types()

# While it closes one of these, this version leaves the locals that it has freed in their places.
_TYPES_WITH_DEAD_LOCALS = _PAUSING_TYPES if sys.version_info[:2] == (3, 13) else {}


def attempt(function: "Callable[..., Any]", *arguments: object) -> "Any":
    """Gives None if it fails."""
    try:
        return function(*arguments)
    except Exception as error:
        if is_programs(error):
            raise
        return None


def name_of(kind: type) -> str:
    return str.__str__(_OF_TYPES["__name__"].__get__(kind))


def bases_of(kind: type) -> "tuple[type, ...]":
    return _OF_TYPES["__mro__"].__get__(kind) or ()


def members_of(kind: type) -> "Any":
    return _OF_TYPES["__dict__"].__get__(kind)


def derives(kind: type, base: object) -> bool:
    return any(one is base for one in bases_of(kind))


def _has_hidden_fields(kind: type) -> bool:
    """A class statement gives a name to each field that it adds."""
    base, size_of = _OF_TYPES["__base__"].__get__(kind), _OF_TYPES["__basicsize__"].__get__
    named = sum(
        type(member) is _Member or (type(name) is str and name in ("__dict__", "__weakref__"))
        for name, member in list(members_of(kind).items())
    )
    return base is not None and size_of(kind) - size_of(base) > _WORD_BYTES * named


def is_native(kind: type) -> bool:
    """Whether an extension module lays out its objects."""
    if name_of(type(kind)).startswith(("pybind11_type", "nb_type")):
        return True
    return any(
        (
            _OF_TYPES["__flags__"].__get__(base) & (_IS_IMMUTABLE | _IS_MADE_AT_RUN_TIME)
            != _IS_MADE_AT_RUN_TIME
            or _has_hidden_fields(base)
        )
        and attempt(_OF_TYPES["__module__"].__get__, base)
        not in ("builtins", "collections", "weakref", "functools")
        for base in bases_of(kind)
    )


def native_member(kind: type, name: str) -> "Any":
    """The descriptor or method of that name that is written in C, whatever a subclass or a mixin has."""
    for base in reversed(bases_of(kind)):
        member = members_of(base).get(name)
        if any(type(member) is native for native in _NATIVE_MEMBERS):
            return member
    return None


def referents_of(value: object) -> "list[object]":
    """Native code may keep a list or a tuple with empty places, and reading one of those would crash."""
    prefix = _TYPES_WITH_DEAD_LOCALS.get(id(type(value)))
    if prefix and not (getattr(value, prefix + "suspended") or getattr(value, prefix + "running")):
        return []
    referents = gc.get_referents(value)
    if type(value) is list or type(value) is tuple:
        referents.reverse()
    return referents


def _attributes_by_guess(value: object, dictionaries: "list[Any]") -> "dict[str, object]":
    """By the names that its class's methods use, unless the class would have a say in one."""
    members = {
        name: member
        for base in bases_of(type(value))
        for name, member in list(members_of(base).items())
        if type(name) is str
    }
    names = {
        name for member in members.values() if type(member) is Function for name in member.__code__.co_names
    }
    names -= {
        name
        for name, member in members.items()
        if any("__get__" in members_of(base) for base in bases_of(type(member)))
    }
    found = {name: attempt(object.__getattribute__, value, name) for name in sorted(names)}
    is_made = len(dictionaries) == 1 and not any(item is dictionaries[0] for item in found.values())
    return dictionaries[0] if is_made else found


def attributes_of(value: object) -> "dict[str, object] | None":
    """Asking makes a __dict__ if there is none. That shows in a pickle, unless the attributes were inline."""
    if not derives(type(value), Module):
        dictionaries = [referent for referent in gc.get_referents(value) if type(referent) is dict]
        is_inline = (
            sys.version_info >= (3, 11) and _OF_TYPES["__flags__"].__get__(type(value)) & _HAS_MANAGED_DICT
        )
        if not is_inline and not dictionaries:
            return None
        # In 3.11, making this very __dict__ may have started the collection. It must not be made twice.
        if is_inline and _looks.is_in_collection and sys.version_info < (3, 12):
            return _attributes_by_guess(value, dictionaries)
    getter = native_member(type(value), "__dict__")
    found = attempt(getter.__get__, value) if type(getter) in (_Member, _Getter) else None
    return found if type(found) is dict else None


def fields_of(value: object) -> "list[tuple[str, object]]":
    """Its slots, and the fields of a built-in type."""
    return [
        (name, attempt(member.__get__, value))
        for base in bases_of(type(value))
        for name, member in list(members_of(base).items())
        if type(member) is _Member or (type(member) is _Getter and name in _PLAIN_GETTERS)
    ]


def paused_frame_of(value: object) -> "FrameType | None":
    """That of a generator or a coroutine."""
    prefix = _PAUSING_TYPES.get(id(type(value)))
    frame = attempt(getattr, value, prefix + "frame") if prefix and HAS_GIL else None
    return frame if type(frame) is Frame else None


def locals_of(frame: "FrameType") -> "list[tuple[str, object]]":
    """Before 3.13, f_locals leaves a copy that keeps all alive, and changes what locals() has returned."""
    code = frame.f_code
    if not code.co_flags & _HAS_FAST_LOCALS:
        return []
    if sys.version_info >= (3, 13):
        return list(frame.f_locals.items())
    shared = (*code.co_cellvars, *code.co_freevars)
    is_listed_once = sys.version_info >= (3, 11)
    names = [
        *code.co_varnames,
        *(name for name in shared if not (is_listed_once and name in code.co_varnames)),
    ]
    values = [_agent.local(frame, index) for index in range(len(names))]
    return [
        (
            name,
            attempt(getattr, value, "cell_contents")
            if name in shared and name_of(type(value)) == "cell"
            else value,
        )
        for name, value in zip(names, values)
    ]
