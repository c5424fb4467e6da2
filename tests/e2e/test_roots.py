"""What does and does not hold a host block. tests/field/cuda has the variables of ended threads."""

import pytest


@pytest.fixture
def run(culeak, build):
    return lambda case: culeak.run("--all", build("host/roots.cpp", "-lrt"), case)


@pytest.mark.parametrize("case", ["read-only", "dropped", "sealed-variable", "result", "exit-result"])
def test_these_hold_a_block(run, case):
    result = run(case)
    result.assert_clear()
    assert result.one(bytes=7777)["state"] == "reachable"


def test_an_empty_array_is_held_by_the_address_of_its_end(run):
    result = run("empty-array")
    result.assert_clear()
    assert result.one("run", kind="host")["interior"]["meaning"] == "new-array"


def test_a_lost_mapping_holds_nothing_and_leads_what_is_in_it(run):
    (leak,) = run("lost-mapping").blamed
    assert (leak["kind"], leak["includes"]) == ("mmap", [{"kind": "host", "bytes": 7777, "count": 1}])


def test_the_stack_of_an_ended_timer_thread_holds_nothing(run):
    assert run("timer").one(bytes=7777)["verdict"] == "leak"


def test_free_memory_holds_nothing_in_an_arena_without_a_recorded_block(run):
    assert run("arena").one(bytes=7777)["verdict"] == "leak"
