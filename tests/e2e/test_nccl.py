"""Handles that NCCL fills in after the call that asks for them."""

import subprocess

import pytest
from standin_driver import LIBRARY_FLAGS, SOURCES, WARNINGS, needs_standin

pytest_plugins = ["standin_driver"]
pytestmark = needs_standin("NCCL is a stand-in too")

TIMINGS = {
    "at_once": {},
    "grouped": {"GROUPED": 1},
    "nested_groups": {"GROUPED": 2},
    "non_blocking": {"NON_BLOCKING": 1},
    "non_blocking_group": {"NON_BLOCKING": 1, "GROUPED": 1},
}
CALLS = {
    "split": "ncclCommSplit",
    "shrink": "ncclCommShrink",
    "grow": "ncclCommGrow",
    "window": "ncclCommWindowRegister",
}


@pytest.fixture(scope="module")
def library(tmp_path_factory):
    path = tmp_path_factory.mktemp("nccl") / "libnccl.so.2"
    source = SOURCES / "libraries/nccl.c"
    subprocess.run(["cc", *LIBRARY_FLAGS, *WARNINGS, f"-I{SOURCES}/include", source, "-o", path], check=True)
    return path


@pytest.fixture
def program(gpu, library):
    return gpu.build("late_handles", library)


def leaks(result):
    return [(leak["verdict"], leak["kind"], leak["call"], leak["count"]) for leak in result.blamed]


@pytest.mark.parametrize("timing", TIMINGS)
@pytest.mark.parametrize("case", CALLS)
def test_a_handle_is_seen_whenever_it_arrives(gpu, program, case, timing):
    assert leaks(gpu.twins(program, case, env=TIMINGS[timing])) == [("leak", "nccl", CALLS[case], 20)]


def test_a_child_that_arrives_after_its_parent_reports_success(gpu, program):
    result = gpu.twins(program, "split", env={"NON_BLOCKING": 1, "EARLY": 1})
    assert leaks(result) == [("leak", "nccl", "ncclCommSplit", 20)]


@pytest.mark.parametrize(
    ("case", "timing"),
    [*(("nothing_arrives", timing) for timing in TIMINGS), ("slot_is_reused", "non_blocking")],
)
def test_what_a_slot_holds_later_is_no_handle(gpu, program, case, timing):
    result = gpu.run(program, case, options=["--all"], env=TIMINGS[timing])
    result.assert_clean()
    assert [handle["call"] for handle in result.findings(kind="nccl")] == ["ncclCommInitRankConfig"]
