"""The scan tells a lost block that holds itself from one that was merely dropped."""

import pytest
from scan_results import scan_results


@pytest.mark.parametrize(
    ("case", "is_cycle"),
    [("pair", True), ("self", True), ("separate_self", True), ("chain", False), ("containers", False)],
)
def test_only_a_leader_that_holds_itself_is_a_cycle(culeak, build, case, is_cycle):
    culeak.run("-o", "run.db", "--", build("host/cycles.cpp"), case)
    rows = scan_results(culeak.folder / "run.db")
    assert [row.is_cycle for row in rows if row.reach == "lost"] == [is_cycle]
    assert not any(row.is_cycle for row in rows if row.reach != "lost")
