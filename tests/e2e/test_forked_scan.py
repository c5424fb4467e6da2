"""A forked child's scan leaves out the pages that it still shares, and must find the same."""

import sqlite3
import sys
from contextlib import closing

import pytest
from surroundings import only_the_agent


@only_the_agent
@pytest.mark.parametrize("case", ["plain", "in_place", "piece", "grandchild", "raw_grandchild"])
def test_what_inherited_memory_holds_is_not_lost(culeak, build, case):
    result = culeak.run("--all", build("host/forked_scan.c"), case)
    assert result.status == 0, result.stderr
    assert [(lost["bytes"], lost["count"]) for lost in result.findings(state="lost")] == [(777, 1)], (
        result.stderr
    )
    assert sum(finding["count"] for finding in result.findings("keep", state="reachable")) == 111


@only_the_agent
@pytest.mark.parametrize(("seconds", "has_parts"), [(0, False), (1.1, True)])
def test_a_brief_child_is_not_measured(culeak, seconds, has_parts):
    culeak.run(
        "-o",
        "run.db",
        sys.executable,
        "-Ic",
        f"import os, time\nos.wait() if os.fork() else (time.sleep({seconds}), os._exit(0))",
    )
    with closing(sqlite3.connect(culeak.folder / "run.db")) as capture:
        ((parts_ns,),) = capture.execute("SELECT parts_ns FROM processes WHERE is_fork")
    assert bool(parts_ns) == has_parts
