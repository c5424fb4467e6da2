"""When a GPU resource really ends: contexts, devices, reference counts and graphs."""

import pytest
from harness import functions
from standin_driver import MIB, amount, blame, leaked, needs_standin

pytest_plugins = ["standin_driver"]

TWO_GPUS = needs_standin("it has two GPUs")
DEPRECATED = needs_standin("the call is deprecated")


@pytest.mark.parametrize(
    "case",
    [
        "ended_by_destroy",
        pytest.param("ended_by_old_destroy", marks=DEPRECATED),
        pytest.param("ended_by_detach", marks=DEPRECATED),
        "ended_by_reset",
        "ended_by_old_reset",
        "ended_by_last_release",
        "ended_by_green_destroy",
        "address_reused",
    ],
)
def test_a_contexts_end_is_not_a_free(gpu, case):
    result = gpu.twins("contexts", case)
    assert blame(result) == [("leak", "device", "reclaimed", 1000, 1)], result.stderr
    stream = result.one("use_context", kind="stream")
    assert (stream["verdict"], stream["state"]) == ("held", "reclaimed")


@pytest.mark.parametrize("case", ["ended_at_exit", "another_release", "another_context_ends"])
def test_nothing_is_reclaimed_while_the_context_lasts_until_exit(gpu, case):
    result = gpu.run("contexts", case)
    result.assert_clean()
    for kind in ("device", "stream"):
        assert result.one("use_context", kind=kind)["state"] == "reachable"


def test_pool_memory_physical_memory_and_libraries_survive_a_reset(gpu):
    assert blame(gpu.twins("contexts", "survivors_of_reset")) == [
        ("leak", "device", "lost", 1000, 1),
        ("leak", "library", "lost", 0, 1),
        ("leak", "vmm", "lost", 2 * MIB, 1),
    ]


@pytest.mark.parametrize(
    ("program", "case", "kind", "call"),
    [
        ("contexts", "primary_never_released", "context", "cuDevicePrimaryCtxRetain"),
        ("contexts", "green_context", "context", "cuGreenCtxCreate"),
        ("contexts", "stream_of_green_context", "stream", "cuGreenCtxStreamCreate"),
        ("counted", "user_object_retained", "user-object", "cuUserObjectCreate"),
        ("counted", "user_object_given_to_graph", "user-object", "cuUserObjectCreate"),
        ("graphs", "captured_into_graph", "graph", "cuGraphCreate"),
    ],
)
def test_one_handle_is_left(gpu, program, case, kind, call):
    result = gpu.twins(program, case)
    assert blame(result) == [("leak", kind, "lost", 0, 1)], result.stderr
    assert result.one(case, verdict="leak")["call"] == call


@TWO_GPUS
@pytest.mark.parametrize(
    ("case", "expected"),
    [
        ("one_device_is_reset", [(0, "device", "lost", 1000), (1, "device", "reclaimed", 2000)]),
        ("memory_on_another_device", [(1, "device", "lost", 1000), (1, "vmm", "lost", 2 * MIB)]),
    ],
)
def test_resources_belong_to_a_device(gpu, case, expected):
    leaks = gpu.twins("contexts", case).blamed
    assert sorted((leak["device"], leak["kind"], leak["state"], leak["bytes"]) for leak in leaks) == expected


@pytest.mark.parametrize(
    ("case", "ranges"),
    [
        ("released_but_mapped", 1),
        ("unmapped_but_not_released", 0),
        ("mapped_twice", 1),
        ("unmapped_in_one_call", 1),
        ("retained_by_address", 0),
    ],
)
def test_physical_memory_counts_once_while_referenced_or_mapped(gpu, case, ranges):
    result = gpu.twins("counted", case)
    assert leaked(result, "vmm") == (2 * MIB, 1), result.stderr
    assert leaked(result, "address-range") == (0, ranges)
    assert leaked(result, "mapping")[0] == 0


def test_an_address_keeps_the_memory_mapped_there(gpu):
    result = gpu.run("counted", "kept_by_its_address")
    result.assert_clean()
    memory = result.one(kind="vmm", owner="program")
    assert (memory["state"], memory["bytes"]) == ("reachable", 2 * MIB)


@pytest.mark.parametrize(
    ("program", "case", "kind"),
    [("counted", "exported_memory", "export"), ("contexts", "equal_texture_numbers", "texture")],
)
def test_a_small_integer_in_a_local_is_left_open(gpu, program, case, kind):
    assert not gpu.run(program, "clean", case).findings(rule="untraced-handle")
    assert amount(gpu.run(program, case).findings(rule="untraced-handle"), kind) == (0, 1)


def test_an_imported_handle_needs_its_own_release(gpu):
    (leak,) = gpu.twins("counted", "imported_memory").blamed
    assert (leak["verdict"], leak["release"], leak["count"]) == ("leak", "cuMemRelease", 1)


@needs_standin("a real pool is imported only by another process")
def test_an_imported_pool_and_pointer(gpu):
    result = gpu.twins("counted", "imported_pool")
    assert blame(result) == [("leak", "ipc", "lost", 1000, 1), ("leak", "pool", "lost", 0, 1)]


def test_ipc_handles_are_counted(gpu):
    result = gpu.twins("counted", "opened_from_child")
    assert blame(result) == [("leak", "event", "lost", 0, 1), ("leak", "ipc", "lost", 2 * MIB, 1)]
    assert [process["uses_cuda"] for process in result.report["processes"]] == [True, True]


@pytest.mark.parametrize(
    "case",
    [
        "no_free_node",
        "launched_or_not",
        "freed_by_another_graph",
        "freed_on_next_launch",
        "generic_nodes",
        "inside_moved_child",
        "captured",
        "captured_and_launched_or_not",
    ],
)
def test_a_graphs_allocation_leaks_where_its_node_was_made(gpu, case):
    result = gpu.twins("graphs", case)
    assert blame(result) == [("leak", "device", "lost", 1024, 1)], result.stderr
    assert "run_and_destroy" not in functions(result.one(case, verdict="leak")["stack"])


def test_an_invalidated_capture_makes_no_graph(gpu):
    gpu.run("graphs", "capture_invalidated").assert_clean()


def test_references_to_a_primary_context_do_not_pile_up_over_its_resets(gpu):
    gpu.run("contexts", "retained_after_each_reset").assert_clean()
