"""Writes captures of runs that never happened, so that a test can set every figure that a verdict goes by."""

import sqlite3
from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass

from harness import TESTS

SECOND = 10**9
KINDS = {"host": 0, "device": 2, "stream": 12, "tensor": 9, "driver": 46, "local": 48, "object": 58}
REACHES = {"lost": 0, "possible": 2, "kept": 3}
MARK, TIME = 0, 6
PROGRAM, LIBRARY = 1, 2
INTERPRETER = 3  # As a module's maker.


@dataclass
class Moment:
    """`work` is what the sites' shapes are given. A moment with a mark is sampled by the program itself."""

    work: float
    seconds: float
    cpu: float
    launches: int = 0
    mark: str | None = None
    figures: dict | None = None  # Further columns of its sample.


@dataclass
class Site:
    """`shape` gives the count and the bytes after so much work, and may add the allocations so far."""

    shape: Callable
    line: int = 1
    kind: str = "host"
    state: str = "kept"
    in_library: bool = False
    has_line: bool = True
    left: float = 1  # The share of its last level that it has at shutdown.
    possible: float = 0  # The share of its blocks that only interior pointers reach.
    first_seconds: float = 0

    def at(self, work):
        count, size, *allocations = self.shape(work)
        return round(count), round(size), round(allocations[0] if allocations else count)


def marks(count, seconds=1.0, name="request"):
    return [Moment(i, seconds * i / count, seconds * i / count, mark=name) for i in range(1, count + 1)]


def timed(count, seconds, busy=1.0, launches=0, after=Moment(0, 0, 0), works=True):  # noqa: B008
    """So many samples, evenly spaced, that follow a moment."""
    return [
        Moment(
            after.work + i * works,
            after.seconds + seconds * i / count,
            after.cpu + busy * seconds * i / count,
            after.launches + launches * i // count,
        )
        for i in range(1, count + 1)
    ]


class Writer:
    def __init__(self, database):
        self.database = database

    def add(self, table, **values):
        columns = self.database.execute(f"SELECT name, type FROM pragma_table_info('{table}')").fetchall()
        row = {name: None if kind == "TEXT" else 0 for name, kind in columns} | {"process": 1} | values
        marks = ", ".join("?" * len(row))
        return self.database.execute(f"INSERT INTO {table} VALUES ({marks})", list(row.values())).lastrowid

    def frame(self, parent, module, function, file, number):
        line = self.add("lines", function=function, file=file, number=number)
        frame = self.add("frames", module=module, offset=line, first_line=line, line_count=1)
        return self.add("nodes", parent=parent, frame=frame)

    def site(self, site, number, end):
        stack = self.frame(0, PROGRAM, "main", "/app.c", 1000 + (0 if site.in_library else number))
        stack = self.frame(stack, PROGRAM, "work", "/app.c", site.line)
        if site.in_library or not site.has_line:
            stack = self.frame(stack if site.has_line else 0, LIBRARY, "serve", None, 0)
            stack = self.frame(stack, LIBRARY, f"inner_{number}", None, 0)
        count, size, allocations = site.at(end.work)
        totals = {"count": round(count * site.left), "bytes": round(size * site.left)}
        link = self.add(
            "sites",
            stack=stack,
            call="malloc",
            kind=KINDS[site.kind],
            device=-1,
            allocations=allocations,
            first_seen_ns=round(site.first_seconds * SECOND),
            **totals,
        )
        for state, share in (site.state, 1 - site.possible), ("possible", site.possible):
            part = {name: round(figure * share) for name, figure in totals.items()}
            if part["count"] and site.kind not in ("driver", "local", "object"):
                self.add("results", site=link, reach=REACHES[state], **part)

    def series(self, name, source, moments):
        first = self.database.execute("SELECT count(*) + 1 FROM samples").fetchone()[0]
        last = moments[-1]
        link = self.add(
            "series",
            name=name,
            source=source,
            cycles=len(moments),
            last_ns=round(last.seconds * SECOND),
            last_launches=last.launches,
            first_sample=first,
            sample_count=len(moments),
        )
        for cycle, moment in enumerate(moments, 1):
            self.add(
                "samples",
                series=link,
                cycle=cycle,
                time_ns=round(moment.seconds * SECOND),
                cpu_ns=round(moment.cpu * SECOND),
                launches=moment.launches,
                **{"resident_bytes": -1, "nvml_bytes": -1, **(moment.figures or {})},
            )
        return list(enumerate(moments, first))


def write(path, moments, sites, parts=None):
    """`parts` has the bytes of the resident size's parts, by their numbers."""
    newest = max((TESTS / "captures").glob("version-*.db"))
    with (
        closing(sqlite3.connect(f"{newest.as_uri()}?immutable=1", uri=True)) as model,
        closing(sqlite3.connect(path)) as database,
    ):
        model.backup(database)
        for (table,) in database.execute("SELECT name FROM sqlite_master").fetchall():
            database.execute(f"DELETE FROM {table}")
        database.execute("INSERT INTO checksum VALUES (NULL)")
        fill(Writer(database), moments, sites)
        for part, size in (parts or {}).items():
            Writer(database).add("parts", part=part, bytes=size)
        database.commit()


def fill(writer, moments, sites):
    end = moments[-1]
    end_ns = round(end.seconds * SECOND)
    writer.add(
        "processes",
        pid=1,
        rank=-1,
        program="/app",
        is_root=1,
        ending=1,
        is_scanned=1,
        is_named=1,
        request_state=any(site.kind in ("driver", "local") for site in sites),
        end_ns=end_ns,
        shutdown_ns=end_ns,
        shutdown_cpu_ns=round(end.cpu * SECOND) + 1,
        shutdown_launches=end.launches,
    )
    writer.add("modules", path="/app", build_id="")
    writer.add("modules", path="/usr/lib/libthing.so", build_id="", is_installed=1)
    for number, site in enumerate(sites):
        writer.site(site, number, end)
    samples = []
    for name in dict.fromkeys(moment.mark for moment in moments):
        samples += writer.series(
            name or "second", MARK if name else TIME, [m for m in moments if m.mark == name]
        )
    for link, site in enumerate(sites, 1):
        before = None
        for sample, moment in samples:
            count, size, allocations = site.at(moment.work)
            if before != (before := (moment.mark, count, size, 0 if moment.mark else allocations)):
                writer.add("points", site=link, sample=sample, count=count, bytes=size, allocations=before[3])
