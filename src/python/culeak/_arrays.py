"""What the collector does not know of the frameworks' objects: their data, and their native edges.

Nothing here waits for a GPU, starts work on one, or runs a hook.
"""

import sys
from _thread import get_ident

from culeak import _agent
from culeak._introspection import (
    HAS_GIL,
    attempt,
    attributes_of,
    bases_of,
    derives,
    members_of,
    name_of,
    native_member,
)

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    Edge = tuple[str, object, int]  # The step, where it leads, and its ways.

# As enum path_ways has them.
VIEW, GRAPH, GRADIENT, CLOSURE, TRACEBACK, NATIVE, OUT_OF_MEMORY, LIBRARY = (1 << bit for bit in range(8))

# Of a longer container, evenly spaced items stand for the rest.
MOST_ITEMS = 20_000


class Reader:
    """For one type."""

    has_pointers = False  # Its data is found among the words of the object.

    def __init__(self, kind: type) -> None:
        self.kind = kind

    def get(self, value: object, name: str) -> "Any":
        return attempt(native_member(self.kind, name).__get__, value)

    def edges(self, value: "Any") -> "list[Edge]":
        return []

    def stride(self, value: "Any") -> int:
        """How many items each of its edges to one stands for."""
        return 1

    def address(self, value: "Any") -> "int | None":
        return None

    def shape(self, value: "Any") -> str:
        return f"{str(self.get(value, 'dtype')).rpartition('.')[2]} {list(self.get(value, 'shape'))}"

    def used_bytes(self, value: "Any") -> "int | None":
        return self.get(value, "nbytes")  # type: ignore[no-any-return]


def _is_backward_running() -> bool:
    """It changes gradients and frees what was saved, and needs no GIL for that."""
    frames = sys._current_frames()
    del frames[get_ident()]  # This very frame, which would be in a cycle and keep the whole walk alive.
    if not HAS_GIL:
        return bool(frames)
    return any(frame.f_code.co_name == "_engine_run_backward" for frame in frames.values())


class Tensor(Reader):
    def __init__(self, kind: type) -> None:
        super().__init__(kind)
        # A subclass or a mode would be told of each attribute that is read.
        self.unnoticed = sys.modules["torch._C"].DisableTorchFunction()

    def get(self, value: object, name: str) -> "Any":
        return _agent.call_within(self.unnoticed, native_member(self.kind, name).__get__, value)

    def edges(self, value: "Any") -> "list[Edge]":
        if not self.get(value, "requires_grad") or _is_backward_running():
            return []
        # Asking a view for its node can make PyTorch build that anew.
        base = self.get(value, "_base")
        if base is not None and self.get(base, "requires_grad"):
            return [("", base, 0)]
        if self.get(value, "is_leaf"):
            return [(".grad", self.get(value, "grad"), GRADIENT)]
        return [(".grad_fn", self.get(value, "grad_fn"), GRAPH)]

    def shape(self, value: "Any") -> str:
        # torch.jit.trace would record the question.
        return "" if sys.modules["torch._C"]._get_tracing_state() else super().shape(value)

    def address(self, value: "Any") -> "int | None":
        # data_ptr() would copy a lazy clone, and the storage's object would stay with the storage.
        return _agent.call_within(self.unnoticed, sys.modules["torch._C"]._data_address, value)  # type: ignore[no-any-return]


class Node(Reader):
    """Of an autograd graph. Unlike `_raw_saved_x`, `_saved_x` would run the unpack hook."""

    has_pointers = True

    def __init__(self, kind: type) -> None:
        super().__init__(kind)
        self.names = [
            name for base in bases_of(kind) for name in members_of(base) if name.startswith("_raw_saved_")
        ]

    def edges(self, value: "Any") -> "list[Edge]":
        if _is_backward_running():
            return []
        edges: list[Edge] = [("", node, GRAPH) for node, _ in self.get(value, "next_functions") or ()]
        if name_of(self.kind) == "AccumulateGrad":
            edges.append(("", self.get(value, "variable"), GRAPH))
        for name in self.names:
            saved = self.get(value, name)
            edges += [
                ("", attempt(getattr, one, "data", None), GRAPH)
                for one in (saved if type(saved) in (tuple, list) else [saved])
            ]
        return edges


class NumPyArray(Reader):
    has_pointers = True

    def edges(self, value: "Any") -> "list[Edge]":
        base, own_bytes = self.get(value, "base"), self.get(value, "nbytes")
        is_part = (
            derives(type(base), _loaded("numpy", "ndarray")) and self.get(base, "nbytes") > 2 * own_bytes
        )
        edges: list[Edge] = [(".base", base, VIEW if is_part else 0)]
        if self.get(value, "dtype").kind == "O":
            items = self.get(value, "flat")
            edges += [("[*]", items[at], 0) for at in range(0, self.get(value, "size"), self.stride(value))]
        return edges

    def stride(self, value: "Any") -> int:
        return int(self.get(value, "size")) // MOST_ITEMS + 1


class CuPyArray(Reader):
    def address(self, value: "Any") -> "int | None":
        return self.get(value, "data").mem.ptr  # type: ignore[no-any-return]


class JaxArray(Reader):
    def get(self, value: object, name: str) -> "Any":
        return attempt(getattr, value, name)

    def edges(self, value: "Any") -> "list[Edge]":
        shards = self.get(value, "_arrays") or ()
        return [("", shard, 0) for shard in shards] if len(shards) > 1 else []

    def address(self, value: "Any") -> "int | None":
        # The pointer of an array that is still being computed may have to be waited for.
        return attempt(value.unsafe_buffer_pointer) if attempt(value.is_ready) else None


def _loaded(module: str, name: str) -> object:
    """vars() would load a module that is imported lazily."""
    return (attributes_of(sys.modules.get(module)) or {}).get(name)


def reader_for(kind: type) -> "Reader | None":
    if derives(kind, _loaded("torch._C", "TensorBase") or _loaded("torch._C", "_TensorBase")):
        return Tensor(kind)
    if derives(kind, _loaded("numpy", "ndarray")):
        return NumPyArray(kind)
    if derives(kind, _loaded("cupy", "ndarray")):
        return CuPyArray(kind)
    if name_of(kind) == "ArrayImpl" and any(
        "unsafe_buffer_pointer" in members_of(base) for base in bases_of(kind)
    ):
        return JaxArray(kind)
    is_node = (
        "torch._C" in sys.modules
        and name_of(type(native_member(kind, "next_functions"))) == "getset_descriptor"
    )
    return Node(kind) if is_node else None
