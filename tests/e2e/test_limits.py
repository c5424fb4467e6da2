"""A fixed limit of the agent's is either reported when it is reached, or makes no difference."""

import sqlite3
import sys
from contextlib import closing

import pytest
from harness import ROOT

pytest_plugins = ["standin_driver"]

SITE_EMERGENCY_POOL = 16


def limits_program(build, *library_flags):
    library = build(
        "host/limits.c", f"-I{ROOT}/src", "-shared", "-fPIC", "-DLIBRARY", *library_flags, name="libdeep.so"
    )
    return build("host/limits.c", f"-I{ROOT}/src", library)


@pytest.mark.parametrize(
    ("case", "words"),
    [
        ("names", "more names of cycles"),
        ("history", "log of cycles was full"),
        ("ranges", "NVTX ranges were nested deeper"),
        ("stack", "a stack was deeper"),
    ],
)
def test_a_limit_is_reported_only_once_it_is_passed(culeak, build, case, words):
    program = limits_program(build)
    assert not culeak.run("--", program, case, "clean").limits
    result = culeak.run("--", program, case)
    (limit,) = result.limits
    assert words in limit and not result.gaps
    assert f"LIMIT  {limit}" in result.stderr and "no leaks in" not in result.stderr


def test_further_names_of_marks_count_together(culeak, build):
    culeak.run("-o", "run.db", "--", limits_program(build), "names")
    with closing(sqlite3.connect(culeak.folder / "run.db")) as capture:
        query = "SELECT cycles, sample_count > 20 FROM series WHERE name = 'other mark'"
        assert capture.execute(query).fetchall() == [(100, True)]


@pytest.mark.parametrize(("frames", "is_cut"), [(900, False), (1100, True)])
def test_a_scripts_stack_is_whole_or_is_said_to_be_cut(culeak, frames, is_cut):
    script = f"""
import sys
sys.setrecursionlimit(2000)
def descend(n): return descend(n - 1) if n else bytes(5000)
descend({frames})
"""
    result = culeak.run("--", sys.executable, "-c", script)
    assert any("frames of a script" in limit for limit in result.limits) == is_cut


def test_an_emergency_pool_is_proved_among_any_number_of_blocks(culeak, build):
    culeak.run("--all", "-o", "run.db", "--", limits_program(build, "-DCROWDED"))
    with closing(sqlite3.connect(culeak.folder / "run.db")) as capture:
        query = "SELECT bytes FROM sites WHERE flags & ?"
        assert capture.execute(query, [SITE_EMERGENCY_POOL]).fetchall() == [(72000,)]


def test_graphs_nested_too_deep_are_a_gap(gpu):
    (gap,) = gpu.twins("nested_graphs", "nested").gaps
    assert "graphs nested 16 deep" in gap
