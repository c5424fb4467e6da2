"""A snapshot of a program with very many sites sums the quiet ones, and must say the same."""

import os
import shutil
import sqlite3
from contextlib import closing

import pytest

BLOCK_BYTES = 200


@pytest.fixture
def record(culeak, build):
    def record(constructed, filled, *options, folder="site-packages", marks=False):
        library = culeak.folder / folder / "libmany.so"
        library.parent.mkdir(exist_ok=True)
        shutil.copy(build("host/many_stacks.c", "-shared", "-fPIC", "-DLIBRARY"), library)
        program = build("host/many_stacks.c")
        result = culeak.command(
            "--no-capture",
            *options,
            program,
            library,
            filled,
            env={"CONSTRUCTED": constructed, "MARKS": int(marks)},
        )
        assert result.status == 0, result.stderr

    return record


def steady_sites(culeak):
    with closing(sqlite3.connect(culeak.folder / "before.db")) as capture:
        return capture.execute("SELECT total(summed_sites) FROM sites WHERE count > 0").fetchone()[0]


def is_condensed(result):
    """Only a stack tells which of the library's calls made the blocks."""
    return max(result.findings(module="libmany.so"), key=lambda finding: finding["bytes"])["trigger"] is None


def entries(result):
    """A run this short may or may not show enough later work to call a level bounded."""
    return [{**entry, "growth": entry["growth"]["trend"] == "rising"} for entry in result.entries]


def changes(result):
    return sorted((f["state"], f["count"], f["bytes"]) for f in result.report["findings"])


@pytest.mark.parametrize(
    ("constructed", "options", "folder", "summed"),
    [
        (1000, [], "site-packages", 1000),
        (999, [], "site-packages", 0),
        (1000, [], "built", 0),
        (1000, ["--all"], "site-packages", 0),
    ],
)
def test_an_installed_librarys_constructors_are_summed(culeak, record, constructed, options, folder, summed):
    record(constructed, 10, *options, folder=folder)
    assert steady_sites(culeak) == summed
    difference = culeak.reporting("diff", "before.db", "after.db")
    assert [finding["bytes"] for finding in difference.findings("fill")] == [BLOCK_BYTES] * 2
    assert sum(finding["bytes"] for finding in difference.report["findings"]) == 2 * BLOCK_BYTES
    assert culeak.reporting("report", "after.db").one("construct", state="lost")["bytes"] == BLOCK_BYTES


def test_sums_change_no_total_and_no_difference(culeak, record):
    record(1, 8000)
    assert is_condensed(culeak.reporting("report", "before.db"))
    for command in ["report", "after.db"], ["diff", "before.db", "after.db"]:
        brief, whole = culeak.reporting(*command), culeak.reporting(*command, "--suppressions", os.devnull)
        assert entries(brief) == entries(whole)
        assert brief.report["totals"] == whole.report["totals"]
    assert changes(brief) == changes(whole) != []


def test_a_pile_from_ever_new_stacks_keeps_its_stack(culeak, record):
    record(1, 8000, marks=True)
    result = culeak.reporting("report", "before.db")
    assert [entry["verdict"] for entry in result.entries] == ["growing"]
    assert result.findings("descend", verdict="growing")


def test_fewer_sites_are_not_summed_before_they_are_judged(culeak, record):
    record(0, 7900)
    assert not is_condensed(culeak.reporting("report", "before.db"))
