"""Captures of field cases from a real GPU still get the verdicts that their cases ask for."""

import lzma
import sqlite3
from contextlib import closing

import pytest
from captures.store_gpu import STORE, foreign_paths
from field import score
from harness import TESTS

RUNS = {run.folder_name: run for case in score.cases_in([TESTS / "field"]) for run in score.runs_of(case)}
STORED = sorted(str(path.relative_to(STORE)).removesuffix(".db.xz") for path in STORE.glob("*/*.db.xz"))


def test_both_formats_and_both_outcomes_are_stored():
    assert {name.rpartition(".")[2] for name in STORED} == {"1", "2"}
    assert {"fails", "clear"} <= {check for name in STORED for check in RUNS[name.rpartition(".")[0]].checks}


@pytest.mark.parametrize("name", STORED)
def test_replay(culeak, name):
    capture = culeak.folder / "capture.db"
    capture.write_bytes(lzma.decompress((STORE / f"{name}.db.xz").read_bytes()))
    with closing(sqlite3.connect(capture)) as database:
        assert not foreign_paths(database)
    run = RUNS[name.rpartition(".")[0]]
    result = culeak.command("report", f"--error-exitcode={score.FAILED}", capture.name)
    short = [check for check in run.checks if not score.holds(check, run, result.status, result.stdout)]
    assert not short, result.stdout + result.stderr
