"""The field cases that need no GPU, and their scorer. See tests/field/README.md."""

import re

import pytest
from field import score
from field.as_tests import FIELD, check, each_run
from surroundings import only_the_agent
from targets import ARM_ROOT, OLD_GLIBC

pytestmark = [
    only_the_agent,
    pytest.mark.skipif(bool(ARM_ROOT or OLD_GLIBC), reason="the cases run this machine's own programs"),
]


@each_run(on_gpu=False)
def test_holds(run, tmp_path):
    check(run, tmp_path)


def test_every_case_has_a_whole_header():
    """A formatter that joins a header's lines would otherwise drop a case, or a need, in silence."""
    files = [file for file in FIELD.glob("*/*") if file.parent.name != "__pycache__"]
    files = [file for file in files if file.suffix not in (".log", ".xml")]
    assert sorted(files) == score.cases_in([FIELD])
    for file in files:
        text = file.read_text()
        assert not re.search(r"^(//|#) (?!run ).*( needs: | link: | => )", text, re.M), file
        for run in score.runs_of(file):
            assert run.checks, run.name
            assert {"here", "line"}.isdisjoint(run.checks) or " HERE\n" in text, run.name
            for each in run.checks:
                score.holds(each, run, 0, "")


def test_no_correct_program_may_have_a_long_report():
    for case in score.cases_in([FIELD / "correct"]):
        assert all("entries=5" in run.checks for run in score.runs_of(case)), case


REPORT = """culeak: 2 leaks in ./app (exit 0, 1 s)

LEAK 1  3.0 MiB in 3 blocks
    load  case.c:2
      | rows = malloc(size); // quoted

LEAK 2  9.0 MiB in 1 block
    main  other.c:7
"""


@pytest.mark.parametrize(
    ("holding", "falling_short"),
    [
        ("fails", "passes"),
        ("unclear", "clear"),
        ("here", "first=other"),
        ("entries=2", "entries=1"),
        ("lines=8", "lines=7"),
        ("mib=2..4", "mib=8..10"),
        ("says=other", "says=quoted"),
        ("not=quoted", "not=other"),
    ],
)
def test_checks_tell_reports_apart(tmp_path, holding, falling_short):
    source = tmp_path / "case.c"
    source.write_text("\nrows = malloc(size); // HERE\n")
    run = score.Run(source, [], [])
    assert score.holds(holding, run, score.FAILED, REPORT)
    assert not score.holds(falling_short, run, score.FAILED, REPORT)
