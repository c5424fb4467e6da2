"""Captures: reporting again, merging, comparing, and their size."""

import json
import shutil
import sqlite3
from contextlib import closing

import pytest


@pytest.fixture
def leak(build):
    return build("host/leak.c")


@pytest.mark.parametrize("options", [[], ["--all"]], ids=" ".join)
def test_report_needs_only_the_capture(culeak, build, options):
    program = shutil.copy(build("host/names.cpp"), culeak.folder / "names")
    first = culeak.run(*options, "-o", "run.db", program)
    program.unlink()
    (culeak.folder / "run.db").rename(culeak.folder / "moved.db")
    again = culeak.reporting("report", *options, "moved.db")
    assert (again.status, again.stderr) == (0, "")
    assert again.report == first.report
    assert again.stdout.splitlines()[0] == first.stderr.splitlines()[0]


def test_report_can_list_more_than_the_run_did(culeak, build):
    culeak.run("-o", "run.db", build("host/reach.c"), "global")
    assert culeak.reporting("report", "--all", "run.db").one("make_tail")["bytes"] == 16


def test_report_formats_and_status(culeak, leak):
    first = culeak.run("-o", "run.db", leak, 3)
    printed = culeak.command("report", "--format", "json", "run.db")
    assert (printed.status, json.loads(printed.stdout)) == (0, first.report)
    written = culeak.command("report", "--format", "json", "-o", "out.json", "--error-exitcode", 42, "run.db")
    assert (written.status, written.stdout) == (42, "")
    assert json.loads((culeak.folder / "out.json").read_text()) == first.report


def test_capture_is_one_sound_sqlite_file(culeak, leak):
    for _ in range(2):
        culeak.command("-o", "run.db", leak)
    assert [path.name for path in culeak.folder.iterdir()] == ["run.db"]
    with closing(sqlite3.connect(culeak.folder / "run.db")) as capture:
        assert capture.execute("PRAGMA integrity_check").fetchall() == [("ok",)]
    assert culeak.reporting("report", "run.db").one(verdict="leak")["count"] == 1


def test_ids_are_distinct_and_stable(culeak, build):
    program = build("host/names.cpp")
    first, second = (
        {finding["id"]: finding["bytes"] for finding in culeak.run(path).blamed}
        for path in (program, shutil.copy(program, culeak.folder))
    )
    assert len(first) == 6
    assert first == second


@pytest.mark.parametrize("inputs", [["runs"], ["runs/0.db", "runs/1.db"]], ids=" ".join)
def test_merged_captures_are_summed(culeak, leak, inputs):
    (culeak.folder / "runs").mkdir()
    pids = [culeak.run("-o", f"runs/{index}.db", leak).report["processes"][0]["pid"] for index in range(2)]
    merged = culeak.reporting("report", *inputs)
    assert sorted(merged.one(verdict="leak", bytes=2000, count=2)["pids"]) == sorted(pids)
    assert merged.report["totals"]["host"]["lost"] == {"bytes": 2000, "count": 2}


def test_diff_of_two_runs(culeak, build):
    for cycles in (20, 50):
        culeak.run("-o", f"{cycles}.db", build("host/growth.c"), "lost", cycles, "mark")
    grown = culeak.reporting("diff", "20.db", "50.db")
    assert grown.one("allocate", bytes=30 * 1024, count=30)
    assert grown.report["totals"]["host"]["lost"] == {"bytes": 30 * 1024, "count": 30}
    assert "allocate" in grown.stdout
    shrunk = culeak.reporting("diff", "50.db", "20.db")
    assert shrunk.report["totals"]["host"]["lost"] == {"bytes": -30 * 1024, "count": -30}
    assert not culeak.reporting("diff", "50.db", "50.db").blamed


def test_diff_of_two_builds(culeak, build):
    for level in ("-O0", "-O2"):
        culeak.run("-o", f"build{level}.db", build("host/leak.c", level))
    assert not culeak.reporting("diff", "build-O0.db", "build-O2.db").blamed


@pytest.mark.parametrize(("shape", "cycles"), [("cache", 20000), ("lost", 2000)])
def test_ten_times_the_run_is_not_twice_the_size(culeak, build, shape, cycles):
    def sizes(count):
        result = culeak.run("-o", "run.db", build("host/growth.c"), shape, count, "mark")
        memory = result.report["processes"][0]["memory"]["host"]
        return (culeak.folder / "run.db").stat().st_size, memory["resident_bytes"]

    (short_capture, short_resident), (long_capture, long_resident) = sizes(cycles), sizes(10 * cycles)
    assert long_capture < 2 * short_capture
    if shape == "cache":
        assert long_resident < 2 * short_resident
