"""Physical memory that is bound to a multicast object or a logical endpoint."""

import pytest
from standin_driver import MIB, amount, leaked, needs_standin

pytest_plugins = ["standin_driver"]
pytestmark = needs_standin("binding needs several GPUs on a switch")

CALLS = ["handle", "handle_v2", "address", "address_v2", "endpoint_handle", "endpoint_address"]
EACH_CALL = pytest.mark.parametrize("call", range(len(CALLS)), ids=CALLS)


def parts(result):
    """The (device, state, bytes) of the memory that is still there."""
    found = result.findings("add_part", kind="vmm")
    return sorted((part["device"], part["state"], part["bytes"]) for part in found)


@EACH_CALL
def test_bound_memory_lasts_as_long_as_its_group(gpu, call):
    result = gpu.twins("multicast", "group_goes", env={"BIND": call})
    assert leaked(result, "vmm")[0] == 4 * MIB
    assert not result.gaps


@EACH_CALL
def test_unbinding_ends_only_that_part(gpu, call):
    result = gpu.run("multicast", "one_stays_bound", options=["--all"], env={"BIND": call})
    assert [(device, size) for device, _, size in parts(result)] == [(1, 2 * MIB)]


@pytest.mark.parametrize("case", ["one_stays_bound", "group_is_only_mapped"])
def test_what_holds_the_group_holds_its_memory(gpu, case):
    result = gpu.run("multicast", case, options=["--all"])
    result.assert_clean()
    assert [(state, size) for _, state, size in parts(result)] == [("reachable", 2 * MIB)]


def test_the_groups_last_mapping_takes_the_memory_along(gpu):
    result = gpu.run("multicast", "clean", "group_is_only_mapped", options=["--all"])
    assert amount(result.report["findings"], "vmm") == (0, 0)
