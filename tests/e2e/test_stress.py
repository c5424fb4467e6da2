"""Each hazard of tests/programs/stress alone, then seeded mixtures. scripts/stress runs more seeds."""

import os
import re

import pytest
from harness import PROGRAMS, functions
from surroundings import only_the_agent, refusing

pytestmark = only_the_agent

HAZARDS = re.findall(r"X\((\w+)\)", (PROGRAMS / "stress/stress.h").read_text().split("\n\n#define X")[0])
STATUS_BY_ENDING = [0, 0, 143, 134, 139, 0, 0]
SEEDS = range(1, int(os.environ.get("CULEAK_STRESS_SEEDS", len(STATUS_BY_ENDING))) + 1)

# Above these the stack is not the hazard's own, or is cut or unknown.
ELSEWHERE = {
    "blocking_signals": "hold_with_signals_blocked",
    "many_threads": "lose_and_meet",
    "in_coroutine": "coroutine_body",
    "deep_recursion": "descend",
    "under_frameless_jit": "lose_block",
}


@pytest.fixture
def stress(culeak, build):
    parts = [PROGRAMS / f"stress/{name}.cpp" for name in ("counts", "frames", "memory", "processes")]
    program = build("stress/main.cpp", *parts, name="stress")
    plugins = [
        build("stress/plugin.c", "-shared", "-fPIC", f"-DSITE={site}")
        for site in ("first_site", "other_site", "bound_site")
    ]

    def run(case, *rest, under=()):
        return culeak.run("--all", "--no-capture", *under, program, case, *plugins, *rest)

    return run


def total(findings):
    return sum(finding["count"] for finding in findings), sum(finding["bytes"] for finding in findings)


def assert_exact(result, status=0):
    assert (result.status, result.gaps) == (status, []), result.stderr
    lines = [map(int, line.split()) for line in result.stdout.splitlines()]
    lost_count, lost_bytes, kept_count = map(sum, zip(*lines, strict=True))
    lost = result.findings("allocate_and_drop", verdict="leak", state="lost")
    assert total(lost) == (lost_count, lost_bytes), result.stderr
    assert result.findings(verdict="leak") == lost, result.stderr
    assert total(result.findings("keep_block", state="reachable"))[0] == kept_count, result.stderr
    return lost


@pytest.mark.parametrize("hazard", HAZARDS)
def test_hazard(stress, hazard):
    stacks = [functions(finding["stack"]) for finding in assert_exact(stress(hazard))]
    wanted = {ELSEWHERE[hazard]} if hazard in ELSEWHERE else {hazard, "main"}
    assert any(wanted <= set(stack) for stack in stacks), stacks
    if hazard in ("after_exception", "after_longjmp"):
        assert "descend" not in stacks[0]
    if hazard == "reusing_addresses":
        assert sorted(stack[0] for stack in stacks) == ["first_site", "other_site"]
    assert assert_exact(stress(hazard, "clean")) == []


def test_sparse_mapping_on_a_kernel_that_cannot_search_pages(stress, build):
    assert assert_exact(stress("sparse_mapping", under=refusing(build, "ioctl")))


@pytest.mark.parametrize("seed", SEEDS)
def test_mixture(stress, seed):
    assert assert_exact(stress(seed), STATUS_BY_ENDING[seed % len(STATUS_BY_ENDING)])
