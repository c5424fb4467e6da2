"""GPU pointers and handles get reachability, though the driver holds every one of them."""

import signal

import pytest
from harness import line_of
from standin_driver import amount, blame, leaked
from targets import IS_ARM

pytest_plugins = ["standin_driver"]


@pytest.mark.parametrize(
    ("case", "root", "name", "through"),
    [
        ("in_global", "global", "global_buffer", []),
        ("in_heap_block", "global", "global_holder", [("host", "make_holder")]),
        ("in_pinned_memory", "global", "global_pinned", [("pinned", "in_pinned_memory")]),
        ("in_running_thread", "thread", "holder", []),
    ],
)
def test_who_holds_it(gpu, case, root, name, through):
    result = gpu.run("reach", case)
    result.assert_clean()
    buffer = result.one("make_buffer", kind="device")
    assert (buffer["verdict"], buffer["state"], buffer["bytes"]) == ("held", "reachable", 1000)
    held_by = buffer["held_by"]
    assert (held_by["root"]["kind"], held_by["root"]["name"]) == (root, name)
    assert [(step["kind"], step["function"]) for step in held_by["through"]] == through


@pytest.mark.parametrize(
    ("case", "status", "kind", "root"),
    [
        ("handle_in_global", 0, "stream", "global"),
        ("in_thread_local", 0, "device", "thread"),
        ("in_frame_at_failure", 3, "device", "thread"),
        ("ignored", 0, "device", "ignored"),
    ],
)
def test_other_roots(gpu, case, status, kind, root):
    result = gpu.run("reach", case, status=status)
    result.assert_clean()
    resource = result.one(case, kind=kind)
    assert (resource["state"], resource["held_by"]["root"]["kind"]) == ("reachable", root)


@pytest.mark.parametrize("case", ["in_freed_block", "in_frame_at_success", "in_dead_thread"])
def test_what_keeps_nothing(gpu, case):
    result = gpu.run("reach", case)
    assert blame(result) == [("leak", "device", "lost", 1000, 1)], result.stderr
    assert result.blamed[0]["thread_exited"] == (case == "in_dead_thread")


def test_the_agent_leaves_no_pointer_in_a_register(gpu):
    result = gpu.run("reach", "lost_before_fault", status=128 + (signal.SIGTRAP if IS_ARM else signal.SIGILL))
    assert blame(result) == [("leak", "device", "lost", 1000, 1)], result.stderr


def test_one_site_splits_by_state(gpu):
    result = gpu.run("reach", "overwritten")
    assert blame(result) == [("leak", "device", "lost", 2000, 2)]
    assert result.one("make_buffer", kind="device", state="reachable")["bytes"] == 1000


def test_what_a_lost_block_holds_is_folded_into_it(gpu):
    result = gpu.run("reach", "in_lost_block")
    assert blame(result) == [("leak", "host", "lost", 64, 1)], result.stderr
    assert amount(result.blamed[0]["includes"], "device") == (1000, 1)
    assert result.report["totals"]["device"]["indirect"] == {"bytes": 1000, "count": 1}


def test_an_interior_pointer_makes_it_possible(gpu):
    result = gpu.run("reach", "interior_only")
    result.assert_clean()
    buffer = result.one("make_buffer", kind="device")
    assert (buffer["verdict"], buffer["state"]) == ("held", "possible")
    assert buffer["interior"] == {"offset": 100, "meaning": None}


def test_a_lost_registered_block(gpu):
    result = gpu.twins("reach", "registered_range")
    assert leaked(result, "registered") == (8192, 1), result.stderr
    assert leaked(result, "host")[0] >= 8192


def test_a_piece_of_a_custom_pool(gpu):
    result = gpu.twins("reach", "piece_of_custom_pool")
    assert blame(result) == [("leak", "pooled", "lost", 128, 1)], result.stderr
    lines = [
        frame["line"] for frame in result.blamed[0]["stack"] if frame["function"] == "piece_of_custom_pool"
    ]
    assert lines == [line_of("gpu/reach.c", "culeak_pool_alloc(")]
