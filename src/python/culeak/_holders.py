"""One look: walks from the variables, and tells the agent which of them holds each site.

The program's own variables nearly always lead to a pile, in a few thousand objects. The libraries have
hundreds of thousands, so they are walked only for a large pile that is still unexplained.
"""

from culeak import _agent
from culeak._arrays import GRAPH, NATIVE, OUT_OF_MEMORY, VIEW
from culeak._cycles import add_cycles, unmet_by
from culeak._introspection import attempt, name_of
from culeak._looks import (
    ANSWER_AGAIN,
    ANSWER_DONE,
    ANSWER_SEARCHED,
    REASON_OUT_OF_MEMORY,
    REASON_PILE,
    getpid,
    piles_of_imports,
    thread_time,
)
from culeak._paths import Path, Paths
from culeak._walk import Walk

TYPE_CHECKING = False
if TYPE_CHECKING:
    Hit = tuple[int, int, int, int]  # The object's index, the count, the bytes and the ways.

# Of the thread's own processor time, or a busy machine would cut a look short.
_SHALLOW_SECONDS, _DEEP_SECONDS = 0.4, 5.0
_LARGE_BYTES, _NOTABLE_BYTES, _NOTABLE_COUNT = 16 << 20, 1 << 20, 8
_MOST_SITES, _PATHS_PER_SITE, _MOST_OPAQUE, _MOST_NAMED_HITS = 200, 3, 2000, 1000


class _History:
    """Of this process, by site. Sizes are bytes, or else handles."""

    def __init__(self) -> None:
        self.pid, self.look_count = getpid(), 0
        self.first_sizes: dict[int, int] = {}
        self.written_sizes: dict[int, int] = {}
        self.searched_sizes: dict[int, int] = {}  # When the libraries were last walked for it.
        self.suspects: set[int] = set()


_history = _History()


class _Row:
    """The hits on one site whose paths read alike."""

    def __init__(self, path: Path, index: int, hit_bytes: int) -> None:
        self.path, self.index, self.hit_bytes = path, index, hit_bytes
        self.count = self.size = self.ways = 0
        self.lengths: dict[int, int] = {}


class _Look:
    def __init__(self) -> None:
        self.walk = Walk()
        self.paths = Paths(self.walk)
        self.hits: dict[int, list[Hit]] = {}
        self.asked = 0
        self.piles = {site: self.size_of(site) for site in _agent.piles()}

    def size_of(self, site: int) -> int:
        count, size, _ = _agent.site_totals(site)
        return size or count

    def ask(
        self, question: int, indices: "list[int] | range", items: "list[object] | None" = None, ways: int = 0
    ) -> None:
        walk = self.walk
        for number, site, count, size in _agent.find(
            question, items or [walk.objects[index] for index in indices]
        ):
            index = indices[number]
            self.hits.setdefault(site, []).append(
                (index, count * walk.weights[index], size * walk.weights[index], ways)
            )

    def ask_about_data(self) -> None:
        walk = self.walk
        known: dict[int, dict[int, object]] = {_agent.IS_DATA: {}, _agent.IS_SAVED_DATA: {}}
        for index in walk.arrays:
            value = walk.objects[index]
            address = attempt(walk.readers[id(type(value))].address, value)
            if type(address) is int and address > 0:
                is_saved = walk.steps.get(index, ("", 0))[1] & GRAPH
                known[_agent.IS_SAVED_DATA if is_saved else _agent.IS_DATA][index] = address
        for question, addresses in known.items():
            self.ask(question, list(addresses), list(addresses.values()))
        walk.arrays.clear()

    def advance(self, deadline: float) -> bool:
        walk = self.walk
        is_whole = walk.run(deadline)
        self.ask(_agent.IS_OBJECT, range(self.asked, len(walk.objects)))
        self.asked = len(walk.objects)
        self.ask_about_data()
        self.ask(_agent.HAS_POINTERS, walk.buffered)
        walk.buffered.clear()
        return is_whole

    def is_explained(self, site: int, size: int) -> bool:
        return 4 * sum(hit[2] or hit[1] for hit in self.hits.get(site, ())) >= size

    def unexplained(self) -> "list[int]":
        return [site for site, size in self.piles.items() if size > 0 and not self.is_explained(site, size)]

    def ask_about_native_parts(self) -> None:
        if self.unexplained():
            # ctypes and its like give an address as a plain number.
            numbers = {
                index: value
                for index, value in enumerate(self.walk.objects)
                if type(value) is int and 1 << 24 < value < 1 << 56
            }
            self.ask(_agent.IS_DATA, list(numbers), list(numbers.values()))
            # A longer way may lead through a pool that the objects share, to another's data.
            for question in _agent.HAS_NEAR_PARTS, _agent.HAS_NATIVE_PARTS:
                self.ask(question, self.walk.opaque[:_MOST_OPAQUE], ways=NATIVE)

    def add_what_native_parts_hold(self, unmet: "list[object]") -> None:
        _agent.find(_agent.IS_SOUGHT, unmet)
        self.ask(_agent.HAS_NATIVE_PARTS, self.walk.opaque[: 10 * _MOST_OPAQUE], ways=NATIVE)
        for index, number, _, _ in self.hits.pop(0, []):
            value = unmet[number // self.walk.weights[index]]
            self.walk.add_step(index, f".<{name_of(type(value))}>", value, NATIVE)

    def rows_of(self, site: int) -> "list[_Row]":
        hits = self.hits[site]
        stride = len(hits) // _MOST_NAMED_HITS + 1
        rows: dict[tuple[str, str], _Row] = {}
        for index, count, size, ways in hits[::stride]:
            path = self.paths.to(index)
            key = (path.text, path.root.scope)
            row = rows.get(key) or rows.setdefault(key, _Row(path, index, size // count))
            row.count, row.size, row.ways = (
                row.count + count * stride,
                row.size + size * stride,
                row.ways | ways | path.ways,
            )
            row.lengths[path.container] = path.length
        return sorted(rows.values(), key=lambda row: row.size or row.count, reverse=True)[:_PATHS_PER_SITE]

    def write(self, site: int, row: _Row, ways: int) -> None:
        path, objects = row.path, self.walk.objects
        reader = None if row.ways & GRAPH else self.walk.readers.get(id(type(objects[row.index])))
        used_bytes = reader and attempt(reader.used_bytes, objects[row.index])
        if type(used_bytes) is int and row.hit_bytes > 2 * used_bytes + _NOTABLE_BYTES // 256:
            ways |= VIEW
        container, item = (
            name_of(type(objects[index])) if index >= 0 else "" for index in (path.container, path.item)
        )
        shape = (reader and attempt(reader.shape, objects[row.index])) or ""
        texts = (
            path.holder or path.text,
            path.text,
            path.root.scope,
            container,
            item,
            shape,
            path.root.cycle,
        )
        encoded = tuple(text.encode(errors="replace").replace(b"\0", b"") for text in texts)
        length = sum(row.lengths.values()) // len(row.lengths)
        _agent.add_path(
            site, _history.look_count, row.ways | ways, encoded, len(row.lengths), length, row.count, row.size
        )

    def write_all(self, reason: int) -> None:
        """A site keeps the holders that it had at its largest."""
        sizes = {}
        for site in self.hits.keys() - {0}:
            count, size, is_tensor = _agent.site_totals(site)
            is_notable = (
                site in self.piles
                or size >= _NOTABLE_BYTES
                or (count >= _NOTABLE_COUNT and (is_tensor or not size or size >> 16))
                or (is_tensor and reason != REASON_PILE)
            )
            is_new = (size or count) > _history.written_sizes.get(site, 0) or reason == REASON_OUT_OF_MEMORY
            if is_notable and is_new and self.is_explained(site, size or count):
                sizes[site] = size or count
        for site in sorted(sizes, key=lambda site: (site in self.piles, sizes[site]), reverse=True)[
            :_MOST_SITES
        ]:
            _history.written_sizes[site] = sizes[site]
            for row in self.rows_of(site):
                self.write(site, row, OUT_OF_MEMORY if reason == REASON_OUT_OF_MEMORY else 0)

    def large_suspects(self) -> "set[int]":
        """Of the host's piles, only one that has grown since start-up, which leaves large ones."""
        return {
            site
            for site in self.unexplained()
            if self.piles[site] >= _LARGE_BYTES
            and (
                _agent.site_totals(site)[2]
                or self.piles[site] - _history.first_sizes[site] >= _LARGE_BYTES // 4
            )
            and self.piles[site] >= 4 * _history.searched_sizes.get(site, 0)
        }

    def search_deeply(self, suspects: "set[int]") -> None:
        deadline = thread_time() + _DEEP_SECONDS
        _history.searched_sizes.update((site, self.piles[site]) for site in suspects)
        self.walk.add_libraries_globals()
        if not self.advance(deadline):
            return
        if suspects.intersection(self.unexplained()):
            unmet = unmet_by(self.walk)
            self.add_what_native_parts_hold(unmet)
            self.walk.run(deadline)
            add_cycles(self.walk, unmet, deadline)
            self.advance(deadline)
        for site in suspects.intersection(self.unexplained()):
            if thread_time() < deadline and site not in _history.written_sizes:
                _agent.add_path(
                    site, _history.look_count, NATIVE, (b"",) * 7, 0, 0, *_agent.site_totals(site)[:2]
                )


def _look(reason: int, may_search: bool) -> int:
    state = _Look()
    for site, size in state.piles.items():
        may_be_start_up = not _agent.is_late and (_history.look_count == 1 or site in piles_of_imports)
        _history.first_sizes.setdefault(site, size if may_be_start_up else 0)
    deadline = thread_time() + _SHALLOW_SECONDS
    state.walk.add_users_roots()
    state.advance(deadline)
    state.walk.add_shells_roots()
    state.advance(deadline)
    state.walk.add_libraries_frames()
    state.advance(deadline)
    state.ask_about_native_parts()
    # What an expression is just working on is held by no variable, so one look is not enough to go by.
    suspects = state.large_suspects() if may_search else set()
    confirmed = suspects & _history.suspects if reason == REASON_PILE else suspects
    if confirmed:
        state.search_deeply(suspects)
    state.write_all(reason)
    _history.suspects = set() if confirmed else suspects
    return ANSWER_SEARCHED if confirmed else ANSWER_AGAIN if suspects else ANSWER_DONE


def forget_history() -> None:
    global _history
    _history = _History()


def look(reason: int, may_search: bool) -> int:
    if _history.pid != getpid():
        forget_history()
    _history.look_count += 1
    return _look(reason, may_search)
