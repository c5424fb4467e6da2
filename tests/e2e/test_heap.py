"""The allocating calls, reachability, and anonymous mappings."""

import ctypes.util
import re
import shutil
import subprocess

import pytest
from harness import functions

STATES = ("lost", "indirect", "possible", "reachable")

# The function of families.cpp, its bytes, and the call's name.
FAMILIES = [
    ("malloc", 101, "malloc"),
    ("calloc", 102, "calloc"),
    ("realloc_null", 103, "realloc"),
    ("realloc_larger", 104000, "realloc"),
    ("realloc_smaller", 105, "realloc"),
    ("reallocarray", 106, "realloc"),
    ("posix_memalign", 107, "posix_memalign"),
    ("aligned_alloc", 128, "aligned_alloc"),
    ("memalign", 108, "memalign"),
    ("valloc", 109, "valloc"),
    ("pvalloc", 65536, "pvalloc"),
    ("failed_realloc", 110, "malloc"),
    ("empty", 0, "malloc"),
    ("huge", 1100 << 20, "malloc"),  # Large enough to hold one of jemalloc's rounded addresses.
    ("strdup", 12, None),
    ("asprintf", 7, None),
    *(
        (form + suffix, size, "operator new")
        for form, first in (("new", 201), ("array", 301))
        for size, suffix in enumerate(
            ["", "_sized", "_nothrow", "_aligned", "_aligned_sized", "_aligned_nothrow"], first
        )
    ),
]


def totals(result):
    """(bytes, count) for each state that has any."""
    host = result.report["totals"]["host"]
    return {state: (host[state]["bytes"], host[state]["count"]) for state in STATES if host[state]["count"]}


@pytest.fixture(params=["glibc", "jemalloc"])
def families(request, build):
    command = [build("host/families.cpp", "-std=c++17"), request.param]
    if request.param == "glibc":
        return command
    if not (library := ctypes.util.find_library("jemalloc")):
        pytest.skip("libjemalloc2 is not installed")
    # Set inside the run, since a sanitized culeak cannot itself run on jemalloc.
    return ["sh", "-c", f'LD_PRELOAD="$LD_PRELOAD {library}" exec "$@"', "sh", *command]


def test_every_allocating_call(culeak, families):
    result = culeak.run(*families)
    assert (result.status, result.gaps) == (0, []), result.stderr
    expected = [row for row in FAMILIES if row[0] != "pvalloc" or "glibc" in families]
    for name, size, call in expected:
        finding = result.one(f"by_{name}", verdict="leak", kind="host", state="lost", owner="program")
        if "_aligned" in name and "glibc" in families:
            size = -(-size // 256) * 256  # libstdc++ rounds the request up to its alignment.
        assert (finding["bytes"], finding["count"]) == (size, 1), name
        if call:
            assert finding["call"].startswith(call), name
            assert functions(finding["stack"])[0] == f"by_{name}"
        if call == "operator new":
            assert finding["release"] == ("delete[]" if name.startswith("array") else "delete"), name
    tiny = result.one("by_tiny_blocks", verdict="leak")
    assert (tiny["bytes"], tiny["count"]) == (400, 50)
    assert len(result.blamed) == len(expected) + 1


def test_every_releasing_call(culeak, families):
    result = culeak.run(*families, "clean")
    assert result.status == 0, result.stderr
    result.assert_clean()


@pytest.mark.parametrize("order", ["dwdwd", "wdwdd"])
def test_a_stack_that_is_the_outer_part_of_another(culeak, build, order):
    result = culeak.run(build("host/shared_call.c"), order)
    found = {functions(leak["stack"])[0]: (leak["bytes"], leak["count"]) for leak in result.blamed}
    assert (found, result.gaps) == ({"call_either": (300, 3), "wrapped": (14, 2)}, [])


def test_allocator_inside_the_program_is_a_gap(culeak, build):
    result = culeak.run(build("host/own_malloc.c"))
    assert result.gaps
    assert "no leaks" not in result.stderr


@pytest.mark.parametrize(
    ("case", "expected"),
    [
        ("nothing", {}),
        ("lost", {"lost": (48, 1), "indirect": (48, 2)}),
        ("unreadable", {"lost": (48, 1), "indirect": (48, 2)}),
        ("past-end", {"lost": (48, 1), "indirect": (48, 2)}),
        ("global", {"reachable": (96, 3)}),
        ("tls", {"reachable": (96, 3)}),
        ("mapping", {"reachable": (96, 3)}),
        ("interior", {"possible": (96, 3)}),
        ("random-state", {"possible": (256, 1)}),
        ("empty", {"reachable": (0, 1)}),
        ("self", {"lost": (48, 1)}),
        ("ring", {"lost": (32, 1), "indirect": (64, 2)}),
        ("long-list", {"lost": (16, 1), "indirect": (16 * 299999, 299999)}),
        *(
            (f"{case} {size}", {"lost": (16, 1), "reachable": (size, 1)})
            for case in ("stale", "stale-behind-zeros")
            for size in (256, 20000, 100000)
        ),
        *((f"last {size}", {"lost": (size, 1)}) for size in (17, 24, 40, 100, 1000)),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_totals(culeak, build, case, expected):
    result = culeak.run(build("host/reach.c"), *case.split())
    assert (result.status, result.gaps) == (0, [])
    assert totals(result) == expected
    assert len(result.blamed) == ("lost" in expected)


@pytest.mark.parametrize("size", ["16000", "32764", "100000"])
def test_clearing_commits_no_page_that_the_program_leaves_alone(culeak, build, size):
    program = build("host/untouched.c")
    alone = int(subprocess.run([program, size], capture_output=True, check=True).stdout)
    # A few blocks lie where the start-up left old data.
    assert int(culeak.run(program, size).stdout) <= alone + 10


def test_what_a_lost_block_holds_is_folded_into_it(culeak, build):
    result = culeak.run("--all", build("host/reach.c"), "lost")
    finding = result.one("make_chain")
    assert (functions(finding["stack"])[0], finding["bytes"], finding["count"]) == ("make_head", 48, 1)
    assert finding["includes"] == [{"kind": "host", "bytes": 48, "count": 2}]


def test_the_programs_reachable_blocks_keep_their_places(culeak, build):
    listed = culeak.run(build("host/reach.c"), "global").findings(module="reach")
    assert sorted(finding["bytes"] for finding in listed) == [16, 32, 48]


def test_other_peoples_reachable_blocks_are_summed_unless_all_is_given(culeak):
    command = ["/usr/bin/python3", "-S", "-c", "import os; os._exit(0)"]
    pick = {"verdict": "held", "state": "reachable", "kind": "host", "owner": "runtime"}
    listed = culeak.run("--all", "-o", "all.db", *command).findings(**pick)
    summed = culeak.reporting("report", "all.db").findings(**pick)
    assert len(summed) == len({finding["module"] for finding in listed}) < len(listed)
    assert sum(finding["bytes"] for finding in summed) == sum(finding["bytes"] for finding in listed)


def valgrind_totals(*command):
    # Valgrind's heap is otherwise so low that ordinary integers look like pointers to it.
    options = ["--leak-check=full", "--show-leak-kinds=none", "--aspace-minaddr=0x200000000"]
    log = subprocess.run(["valgrind", *options, *command], capture_output=True, text=True, check=True).stderr
    labels = ("definitely lost", "indirectly lost", "possibly lost", "still reachable")
    found = [re.search(rf"{label}: (\d+) bytes in (\d+) blocks", log.replace(",", "")) for label in labels]
    return {state: (int(match[1]), int(match[2])) for state, match in zip(STATES, found, strict=True)}


@pytest.mark.skipif(not shutil.which("valgrind"), reason="Valgrind is not installed")
@pytest.mark.parametrize("seed", "1234")
@pytest.mark.parametrize("shape", ["acyclic", "cyclic"])
def test_random_graph_agrees_with_valgrind(culeak, build, shape, seed):
    command = [build("host/graph.c"), shape, seed]
    assert totals(culeak.run(*command)) == valgrind_totals(*command)


@pytest.mark.parametrize("case", ["sleeping", "running", "register", "tls", "blocked", "allocating"])
def test_live_thread_holds_its_block(culeak, build, case):
    program = build("host/threads.c")
    result = culeak.run("--all", program, case)
    assert (result.status, result.gaps) == (0, [])
    assert result.one("make_held", state="reachable")["bytes"] == 500
    assert result.blamed == [result.one("forget_buffer", state="lost", bytes=1000)]
    culeak.run(program, case, "clean").assert_clean()


def test_mallocs_own_state_holds_nothing(culeak, build):
    assert culeak.run(build("host/reach.c"), "over-a-split").one(bytes=20000)["verdict"] == "leak"


@pytest.mark.parametrize("case", ["dead", "dead-tls"])
def test_dead_thread_holds_nothing(culeak, build, case):
    program = build("host/threads.c")
    assert culeak.run(program, case).one("make_held", verdict="leak", state="lost")["bytes"] == 500
    culeak.run(program, case, "clean").assert_clean()


def test_blocks_freed_by_other_threads(culeak, build):
    program = build("host/threads.c")
    finding = culeak.run("--all", program, "hand-over").one("produce")
    assert (finding["verdict"], finding["bytes"], finding["count"]) == ("leak", 8 * 24, 8)
    culeak.run(program, "hand-over", "clean").assert_clean()


@pytest.mark.parametrize(
    ("case", "units"),
    {
        "keep": 16,
        "unmap": 0,
        "failed-unmap": 16,
        "trim": 12,
        "hole": 14,
        "grow": 64,
        "shrink": 3,
        "replace": 16,
        "file": 16,
    }.items(),
)
def test_anonymous_mappings(culeak, build, case, units):
    result = culeak.run("--all", build("host/mappings.c"), case)
    assert result.status == 0
    assert (
        sum(finding["bytes"] for finding in result.findings("change_mapping", kind="mmap")) == units * 65536
    )
    result.assert_clean()


def test_blocks_keep_their_stacks_while_the_memo_outgrows_each_size(culeak, build):
    stacks, times = 5000, 6
    result = culeak.run("--all", build("host/many_sites.c"), stacks, times)
    found = sorted((finding["bytes"], finding["count"]) for finding in result.findings("descend"))
    assert found == [(size * times, times) for size in range(1, stacks + 1)]
