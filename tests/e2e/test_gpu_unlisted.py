"""GPU resources that NVIDIA's libraries create under calls that no table lists."""

import pytest
from scan_results import of_size, scan_results
from standin_driver import amount, blame, needs_standin

pytest_plugins = ["standin_driver"]

BYTES, LENT_BYTES, BLOCK_BYTES = 7000, 7001, 7002


@pytest.fixture
def program(gpu):
    parts = [
        gpu.build("unlisted_library", "-shared", "-fPIC", f"-DPREFIX={prefix}", output=name)
        for prefix, name in [("library", "libnppmock.so"), ("driver", "libnvidia-mock.so")]
    ]
    return gpu.build("unlisted", *parts)


@pytest.fixture
def scan(gpu, culeak, program):
    def run(case):
        gpu.run(program, case, options=["--all", "-o", "run.db"])
        return scan_results(culeak.folder / "run.db")

    return run


@pytest.mark.parametrize("where", ["data", "thread_data", "block", "thread"])
@pytest.mark.parametrize(("who", "reach"), [("library", "reachable"), ("driver", "lost")])
def test_a_library_keeps_it_and_the_driver_does_not(scan, who, where, reach):
    assert of_size(scan(f"{who}_{where}"), BYTES).reach == reach


@pytest.mark.parametrize(
    ("case", "reach"),
    [
        ("dropped", "lost"),
        ("drivers_block_dropped", "lost"),
        ("program_keeps", "reachable"),
        ("program_keeps_state", "reachable"),
        ("made_by_driver", "reachable"),
    ],
)
def test_other_holders(scan, case, reach):
    assert of_size(scan(case), BYTES).reach == reach


def test_a_librarys_lost_block_leads_to_its_own_resources_only(scan):
    rows = scan("state_dropped")
    assert (of_size(rows, BYTES).reach, of_size(rows, BYTES).leader_call) == ("indirect", "malloc")
    assert of_size(rows, LENT_BYTES).reach == "lost"


def test_lost_pinned_memory_still_keeps_host_blocks(scan):
    rows = scan("pinned_dropped")
    assert (of_size(rows, BYTES).reach, of_size(rows, BLOCK_BYTES).reach) == ("lost", "reachable")


@needs_standin("it loads any text as code")
def test_code_is_never_lost(scan):
    assert [row.reach for row in scan("code_dropped") if row.call == "cuLibraryLoadData"] == ["reachable"]


def test_what_a_creating_call_hands_out_is_its_callers(gpu, program):
    result = gpu.twins(program, "image_dropped")
    assert blame(result) == [("leak", "device", "lost", BYTES, 1)], result.stderr
    leak = result.one("image_dropped", verdict="leak")
    assert (leak["owner"], leak["call"], leak["release"]) == ("program", "library_MallocImage", None)


def test_with_all_that_it_gains_in_later_calls(gpu, program):
    (leak,) = gpu.twins(program, "state_gains").blamed
    assert (leak["call"], amount(leak["includes"], "device")) == ("library_CreateState", (BYTES, 1))


def test_and_so_is_a_pile_of_them(gpu, program):
    result = gpu.twins(program, "states_pile_up")
    assert blame(result) == [("growing", "device", "reachable", 40 * BYTES, 40)], result.stderr
    assert [entry["verdict"] for entry in result.entries] == ["growing"]


@pytest.mark.parametrize("case", ["shared_state", "dropped"])
def test_its_own_state_and_what_it_drops_in_other_calls_are_not(gpu, program, case):
    result = gpu.run(program, case)
    result.assert_clear()
    assert result.one(kind="device", bytes=BYTES)["owner"] == "nvidia"
