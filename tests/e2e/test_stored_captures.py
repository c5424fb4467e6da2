"""A capture of each released format version still gives the findings of the run that made it.

tests/captures/record.py has that run, and stores the capture of a new version.
"""

import re
import sqlite3
from contextlib import closing

import pytest
from harness import TESTS, functions

STORED = sorted((TESTS / "captures").glob("version-*.db"))
MIB = 1 << 20
each_version = pytest.mark.parametrize("capture", STORED, ids=lambda path: path.stem)


def ask(capture, question):
    with closing(sqlite3.connect(f"{capture.as_uri()}?immutable=1", uri=True)) as database:
        return [answer for (answer,) in database.execute(question)]


def test_the_current_format_is_that_of_its_stored_capture(culeak):
    culeak.run("-o", "run.db", "true")
    fresh = culeak.folder / "run.db"
    (version,) = ask(fresh, "PRAGMA user_version")
    by_version = {ask(capture, "PRAGMA user_version")[0]: capture for capture in STORED}
    assert sorted(by_version) == list(range(1, version + 1))
    tables = "SELECT sql FROM sqlite_master ORDER BY name"
    assert ask(fresh, tables) == ask(by_version[version], tables), "see The capture in docs/architecture.md"


@each_version
def test_it_is_small_and_has_rows_in_every_table(capture):
    assert capture.stat().st_size < 200_000
    for table in ask(capture, "SELECT name FROM sqlite_master"):
        assert ask(capture, f"SELECT count(*) FROM {table}") != [0], table
    assert ask(capture, "SELECT value NOT NULL FROM checksum") == [1]


@each_version
def test_it_holds_no_path_of_its_maker(capture):
    files = "SELECT path FROM modules UNION SELECT file FROM lines UNION SELECT program FROM processes"
    paths = ask(capture, f"SELECT path FROM ({files}) WHERE path LIKE '/%'")
    assert paths and all(re.match(r"/(tmp/example\.|usr/|lib)", path) for path in paths), paths


@each_version
def test_its_findings(culeak, capture):
    result = culeak.reporting("report", "--all", capture)
    assert (result.status, result.stderr) == (0, "")
    blamed = {
        (f["verdict"], f["kind"], f["state"], f["bytes"], next(n for n in functions(f["stack"]) if n))
        for f in result.blamed
        if f["module"] not in ("gone", "misuse") and "load_batch" not in functions(f["stack"])
    }
    assert blamed == {
        ("leak", "device", "lost", 1000, "plain_memory"),
        ("leak", "managed", "lost", 1000, "managed_memory"),
        ("leak", "pinned", "lost", 1000, "pinned_memory"),
        ("leak", "array", "lost", 16384, "flat_array"),
        ("leak", "stream", "lost", 0, "plain_stream"),
        ("leak", "event", "lost", 0, "plain_event"),
        ("leak", "graph", "lost", 0, "empty_graph"),
        ("leak", "cublas", "lost", 0, "blas_handle"),
        ("leak", "host", "lost", 1000, "forget_buffer"),
        ("growing", "device", "released", 12 * MIB, "keep_result"),
    }
    growth = result.one("keep_result", verdict="growing")["growth"]
    assert (growth["cycle"], growth["bytes_per_cycle"]) == ("request", MIB)
    assert result.one("in_heap_block", kind="device")["held_by"]["root"]["name"] == "global_holder"
    script = [f for f in result.one("load_batch", kind="device")["stack"] if f["language"] == "python"]
    assert (script[1]["function"], script[1]["line"]) == ("load_batch", 4)
    for words in (
        "| CHECK(cuMemAlloc_v2(&memory, 1000));",
        "it was given a pointer 16 B into the allocation",
        "192 MiB  device memory in 3 blocks, from load_weights",
    ):
        assert words in result.stdout
    assert any("gone is gone" in note for process in result.report["processes"] for note in process["notes"])
    assert len(result.gaps) == 1 and "malloc" in result.gaps[0]


@each_version
@pytest.mark.parametrize("name", ["html", "pprof", "sarif", "junit", "issue"])
def test_it_can_be_written_in_every_format(culeak, capture, name):
    result = culeak.command("report", "--format", name, "-o", "out", capture)
    assert (result.status, result.stderr) == (0, "")
    assert (culeak.folder / "out").stat().st_size > 0
