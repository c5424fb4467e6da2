"""Weighs what Python's variables hold, by asking the objects. So it covers what is older than the agent."""

import heapq
import os
import sys

from culeak._arrays import CuPyArray, NumPyArray, Tensor
from culeak._introspection import attempt
from culeak._looks import thread_time
from culeak._paths import ANY_ITEM, Paths
from culeak._walk import Walk

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator

    Weight = tuple[int, int, bool]  # The bytes, the object's index, and whether they are on a GPU.

LEAST_BYTES = 1 << 20
_USERS_SECONDS, _LIBRARIES_SECONDS = 0.5, 0.4
_MOST_NAMED, _PILE_LENGTH = 1000, 8
# No code of the program's runs when these are asked for their size.
_PLAIN_TYPES = frozenset(map(id, (str, bytes, bytearray, int, float, list, tuple, dict, set, frozenset)))


def _weights(walk: Walk) -> "Iterator[Weight]":
    """Views share their data, which counts once."""
    known: dict[int, int] = {}
    for index, value in enumerate(walk.objects):
        reader = walk.readers.get(id(type(value)))
        if id(type(value)) in _PLAIN_TYPES:
            yield sys.getsizeof(value) * walk.weights[index], index, False
        elif reader:
            size = attempt(reader.used_bytes, value)
            if type(reader) is NumPyArray:
                address = id(value) if reader.get(value, "base") is None else None
            else:
                address = attempt(reader.address, value)
            if type(size) is int and type(address) is int and address > 0 and size > known.get(address, 0):
                is_on_gpu = type(reader) is CuPyArray or (
                    type(reader) is Tensor and reader.get(value, "is_cuda")
                )
                yield (size - known.get(address, 0)) * walk.weights[index], index, bool(is_on_gpu)
                known[address] = size


def _shared_start(texts: "list[str]") -> str:
    """Whole steps only."""
    start = os.path.commonprefix(texts)
    if all(text[len(start) : len(start) + 1] in ".[" for text in texts):
        return start
    return start[: max(start.rfind("."), start.rfind("["))]


def holders_in(walk: Walk) -> "list[tuple[int, str, bool]]":
    """The bytes, the name, and whether they are on a GPU; largest first. A container is a holder by itself,
    and the rest of what a variable leads to is another."""
    weights = list(_weights(walk))
    largest = heapq.nlargest(_MOST_NAMED, weights)
    rest = [weight for weight in weights if weight < largest[-1]]
    stride = len(rest) // _MOST_NAMED + 1 | 1
    paths = Paths(walk)
    sizes: dict[tuple[str, str, str, bool], int] = {}
    texts: dict[tuple[str, str, str, bool], list[str]] = {}
    for size, index, is_on_gpu in largest + [(size * stride, *more) for size, *more in rest[::stride]]:
        path = paths.to(index)
        pile = "".join(path.text.partition(ANY_ITEM)[:2]) if path.length >= _PILE_LENGTH else ""
        key = (path.root.name, path.root.scope, pile, bool(is_on_gpu))
        sizes[key] = sizes.get(key, 0) + size
        texts.setdefault(key, []).append(pile or path.text)
    return sorted(
        (
            (size, (_shared_start(texts[key]) or key[0]) + (f" in {key[1]}()" if key[1] else ""), key[3])
            for key, size in sizes.items()
            if size >= LEAST_BYTES
        ),
        reverse=True,
    )


def of_program() -> "list[tuple[int, str, bool]]":
    walk = Walk()
    deadline = thread_time() + _USERS_SECONDS
    for add_roots in (walk.add_users_roots, walk.add_shells_roots, walk.add_libraries_frames):
        add_roots()
        walk.run(deadline)
    walk.add_libraries_globals(with_classes=False)
    walk.run(thread_time() + _LIBRARIES_SECONDS)
    return holders_in(walk)


def of_shell() -> "list[tuple[int, str, bool]]":
    """What IPython holds, whether or not a variable does too."""
    walk = Walk()
    walk.add_shells_roots()
    walk.run(thread_time() + _USERS_SECONDS)
    return holders_in(walk)
