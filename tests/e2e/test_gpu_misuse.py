"""A failed release is tied to the allocation that was meant, and the mistake is named."""

import pytest
from harness import functions
from standin_driver import needs_standin

pytest_plugins = ["standin_driver"]


def only_misuse(result, mistake, releaser):
    """Checks the one misuse against the error that the program printed, and gives its details."""
    finding = result.one(verdict="misuse")
    assert (finding["owner"], functions(finding["stack"])[0]) == ("program", releaser)
    assert finding["misuse"]["mistake"] == mistake
    assert finding["misuse"]["error"] == int(result.stdout.split()[0]) != 0
    return finding["misuse"]


@pytest.mark.parametrize(
    ("case", "mistake", "kind"),
    [
        ("address_of", "address-of", "device"),
        ("truncated", "truncated", "device"),
        ("sign_extended", "truncated", "device"),
        ("interior", "interior", "device"),
        ("pinned_freed_as_device", "wrong-call", "pinned"),
        ("device_freed_as_pinned", "wrong-call", "device"),
        ("in_callback", "in-callback", "device"),
    ],
)
def test_a_failed_release_and_the_leak_that_it_left(gpu, case, mistake, kind):
    result = gpu.twins("misuse", case)
    misuse = only_misuse(result, mistake, "free_in_callback" if case == "in_callback" else case)
    leak = result.one(case, verdict="leak")
    assert (leak["kind"], leak["bytes"], leak["id"]) == (kind, 1000, misuse["leak"])
    assert misuse["allocation_stack"] == leak["stack"]
    assert len(result.blamed) == 2
    assert result.stderr.startswith("culeak: 1 leak in "), "the two are one entry in the text"


def test_a_second_release_has_all_three_stacks(gpu):
    result = gpu.twins("misuse", "twice")
    misuse = only_misuse(result, "twice", "twice")
    assert functions(misuse["allocation_stack"])[0] == "make_buffer"
    assert functions(misuse["first_release_stack"])[0] == "first_release"
    assert misuse["leak"] is None
    assert len(result.blamed) == 1


def test_a_repeated_mistake_is_one_finding(gpu):
    assert gpu.run("misuse", "twice_in_a_loop").one(verdict="misuse")["count"] == 5


@pytest.mark.parametrize(
    ("case", "mistake"),
    [
        ("never_allocated", "unknown"),
        ("retried", "interior"),
        pytest.param("event_twice", "twice", marks=needs_standin("it is undefined on a real driver")),
    ],
)
def test_a_misuse_that_leaves_no_leak(gpu, case, mistake):
    result = gpu.twins("misuse", case)
    assert only_misuse(result, mistake, case)["leak"] is None
    assert len(result.blamed) == 1


def test_a_release_after_a_reset(gpu):
    misuse = only_misuse(gpu.twins("misuse", "after_reset"), "after-reset", "after_reset")
    assert functions(misuse["allocation_stack"])[0] == "make_buffer"


@pytest.mark.parametrize("offset", [0, 4096])
@pytest.mark.parametrize("case", ["freed_while_registered", "unmapped_while_registered"])
def test_memory_that_goes_while_still_registered(gpu, case, offset):
    finding = gpu.twins("misuse", case, env={"OFFSET": offset}).one(verdict="misuse")
    assert finding["misuse"]["mistake"] == case.replace("_", "-")
    assert functions(finding["stack"])[0] == case
    assert functions(finding["misuse"]["allocation_stack"])[0] == "make_registered"


@pytest.mark.parametrize(("fail_on", "status"), [("misuse", 9), ("leak,gap", 0)])
def test_misuse_can_fail_the_run(gpu, fail_on, status):
    gpu.run("misuse", "twice", options=["--error-exitcode", 9, "--fail-on", fail_on], status=status)
