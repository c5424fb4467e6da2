"""The field cases as pytest's parameters, and the one check that each of them gets."""

from pathlib import Path

import pytest
from field import score
from harness import COMMAND

FIELD = Path(__file__).resolve().parent
SECONDS = 300


def each_run(*, on_gpu):
    cases = [case for case in score.cases_in([FIELD]) if score.needs_gpu(case) == on_gpu]
    runs = [run for case in cases for run in score.runs_of(case)]
    return pytest.mark.parametrize("run", runs, ids=[run.name.replace(" ", "-") for run in runs])


def check(run, folder):
    if lacking := score.lacking_for(run.source):
        pytest.skip(f"needs {', '.join(lacking)}")
    scorer = score.Scorer(COMMAND.resolve(), folder, SECONDS)
    if complaint := scorer.build(run.source):
        pytest.fail(complaint, pytrace=False)
    if short := scorer.shortfalls(run):
        output = (scorer.folder_of(run) / "output.txt").read_text(errors="replace")
        pytest.fail(f"{run.name} falls short of: {'  '.join(short)}\n\n{output[-8000:]}", pytrace=False)
