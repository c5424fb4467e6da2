"""Growth of GPU resources and of the driver's own memory."""

import sqlite3
from contextlib import closing

import pytest
from harness import CUDA
from standin_driver import CONTEXT_BYTES, MIB, REAL_DRIVER, blame, needs_standin, needs_toolkit

pytest_plugins = ["standin_driver"]

CYCLES = 60
FAULTY_DRIVER = needs_standin("it can be told to lose memory")


def rate(finding):
    return tuple(finding["growth"][key] for key in ("trend", "cycle", "bytes_per_cycle", "count_per_cycle"))


def assert_one_mib_per_cycle(gpu, program, case, cycle, **options):
    bounded = gpu.run(program, "clean", case, **options)
    bounded.assert_clean()
    assert bounded.one("keep_result", kind="device")["growth"]["trend"] == "bounded"
    result = gpu.run(program, case, **options)
    assert blame(result) == [("growing", "device", "released", CYCLES * MIB, CYCLES)], result.stderr
    assert rate(result.blamed[0]) == ("rising", cycle, MIB, 1)


@pytest.mark.parametrize(
    ("case", "cycle"),
    [("marked", "request"), ("between_launches", "iteration")],
)
def test_cycles_from_marks_or_launches(gpu, case, cycle):
    assert_one_mib_per_cycle(gpu, "growth", case, cycle)


@pytest.mark.parametrize("cycles", [85, 144, 188, 390])
def test_growth_does_not_depend_on_which_allocations_are_sampled(gpu, cycles):
    result = gpu.run("growth", "after_each_launch", env={"CYCLES": cycles})
    assert blame(result) == [("growing", "device", "released", cycles * MIB, cycles)], result.stderr


def test_in_processor_time_alone_a_pile_that_is_freed_is_a_peak(gpu):
    gpu.run("growth", "at_a_steady_pace").assert_clear()
    result = gpu.run("growth", "at_a_steady_pace", env={"KEEP": 1, "CYCLES": 100})
    assert blame(result) == [("growing", "device", "reachable", 100 * MIB, 100)], result.stderr
    assert rate(result.blamed[0]) == ("rising", "iteration", MIB, 1)


@pytest.mark.parametrize("route", ["LINKED", "DLSYM", "LOOKUP"])
@pytest.mark.parametrize(
    ("case", "counts"), [("between_launches", [CYCLES]), ("launches_in_child", [0, CYCLES])]
)
def test_launches_are_counted_by_each_route(gpu, culeak, route, case, counts):
    program = "growth" if route == "LINKED" else gpu.build("growth", f"-DROUTE_{route}", libraries=())
    (finding,) = gpu.run(program, case, options=["-o", "run.db"]).blamed
    assert rate(finding) == ("rising", "iteration", MIB, 1)
    with closing(sqlite3.connect(culeak.folder / "run.db")) as capture:
        rows = capture.execute("SELECT shutdown_launches FROM processes ORDER BY start_ns")
        assert [launches for (launches,) in rows] == counts


@needs_toolkit("include/nvtx3/nvToolsExt.h")
@pytest.mark.parametrize("numbered", [0, 1])
def test_cycles_from_nvtx_ranges(gpu, numbered):
    program = gpu.build("growth", "-DWITH_NVTX", "-isystem", CUDA / "include")
    assert_one_mib_per_cycle(gpu, program, "in_ranges", "request", env={"NUMBERED": numbered})


@pytest.mark.parametrize(
    ("case", "kind", "size", "count"),
    [("ever_larger", "device", MIB, 0), ("event_per_request", "event", 0, 1)],
)
def test_growth_in_bytes_alone_or_in_count_alone(gpu, case, kind, size, count):
    (finding,) = gpu.twins("growth", case).blamed
    assert (finding["verdict"], finding["kind"]) == ("growing", kind)
    assert rate(finding) == ("rising", "request", size, count)


def test_a_slow_leak_under_churn(gpu):
    (finding,) = gpu.twins("growth", "under_churn", env={"CYCLES": 200}).blamed
    assert rate(finding) == ("rising", "request", pytest.approx(4096, rel=0.1), pytest.approx(1, rel=0.1))


@pytest.mark.parametrize(("case", "cycles"), [("sawtooth", 65), ("load_then_work", 60), ("marked", 4)])
def test_what_must_not_be_called_growing(gpu, case, cycles):
    result = gpu.run("growth", case, env={"CYCLES": cycles})
    result.assert_clean()
    assert all(finding["growth"]["trend"] != "rising" for finding in result.findings("keep_result"))


def test_the_drivers_index_of_a_growing_pile_is_not_put_down_to_nvidia(gpu):
    result = gpu.run("growth", "beside_a_scratch_buffer", env={"STANDIN_KEEP_PER_ALLOC": 152})
    rising = [(f["owner"], f["kind"]) for f in result.findings() if f["growth"]["trend"] == "rising"]
    assert rising == [("program", "device")]


@FAULTY_DRIVER
def test_what_the_driver_keeps_for_freed_memory_is_nvidias(gpu):
    result = gpu.run("growth", "clean", "beside_a_scratch_buffer", env={"STANDIN_KEEP_PER_ALLOC": 152})
    assert rate(result.one(verdict="upstream", owner="nvidia")) == ("rising", "step", 152, 1)


def test_when_the_card_will_be_full(gpu):
    growth = gpu.run("growth", "marked", env={"PAUSE_US": 10_000}).one(verdict="growing")["growth"]
    assert 0 < growth["bytes_per_second"] <= 105 * MIB
    assert growth["seconds_until_full"] > 0
    if not REAL_DRIVER:
        assert (
            400 * MIB < growth["seconds_until_full"] * growth["bytes_per_second"] < 1024 * MIB - CONTEXT_BYTES
        )


@needs_standin("it has two cards of a known size")
@pytest.mark.parametrize("case", ["marked", "beside_a_second_card"])
def test_the_forecast_counts_all_that_this_card_held_and_no_other(gpu, case):
    growth = gpu.run("growth", case, env={"CYCLES": 200}).one(verdict="growing")["growth"]
    free_bytes = growth["seconds_until_full"] * growth["bytes_per_second"]
    assert free_bytes == pytest.approx((1024 - 200) * MIB - CONTEXT_BYTES, rel=0.01)


@pytest.mark.parametrize("case", ["context_loop", "reset_loop"])
def test_a_sound_driver_is_flat_over_contexts(gpu, case):
    result = gpu.run("growth", case, env={"CYCLES": 10})
    result.assert_clean()
    assert [finding for finding in result.findings() if finding["growth"]["trend"] == "rising"] == []


@FAULTY_DRIVER
@pytest.mark.parametrize(
    ("case", "fault", "cycle"),
    [
        ("context_loop", "STANDIN_LOSE_PER_CONTEXT", "context"),
        ("reset_loop", "STANDIN_LOSE_PER_CONTEXT", "context"),
        ("launch_loop", "STANDIN_LOSE_PER_LAUNCH", "step"),
    ],
)
def test_a_leaking_driver_is_reported_at_its_exact_rate(gpu, case, fault, cycle):
    result = gpu.run("growth", case, env={"CYCLES": 20, fault: 5720})
    result.assert_clean()
    lost = result.one(verdict="upstream")
    assert (lost["owner"], lost["kind"], lost["bytes"], lost["count"]) == ("nvidia", "host", 20 * 5720, 20)
    assert rate(lost) == ("rising", cycle, 5720, 1)


@FAULTY_DRIVER
def test_sites_that_share_a_line_of_the_report_add_up_their_rates(gpu):
    result = gpu.run("growth", "two_launches_a_step", env={"STANDIN_LOSE_PER_LAUNCH": 100})
    assert [rate(lost) for lost in result.findings(verdict="upstream")] == [("rising", "step", 100, 1)] * 2
    (entry,) = result.entries
    assert (entry["bytes"], entry["growth"]["bytes_per_cycle"]) == (12_000, 200)
    assert 'but libcuda.so.1 grows by 200 B per "step"' in result.stderr.splitlines()[0]


def test_a_longer_run_does_not_make_a_larger_capture(gpu, tmp_path):
    for name, cycles in (("short.db", 2_000), ("long.db", 20_000)):
        gpu.run("growth", "clean", "marked", options=["-o", name], env={"CYCLES": cycles}).assert_clean()
    assert (tmp_path / "long.db").stat().st_size < 2 * (tmp_path / "short.db").stat().st_size


def test_top_and_the_diff_of_two_snapshots(gpu, culeak):
    with gpu.running("growth", "in_two_stages") as process:
        for capture in ("before.db", "after.db"):
            pid = int(process.stdout.readline())
            assert culeak.command("snapshot", pid, "-o", capture).status == 0
            assert "keep_result" in culeak.command("top", pid).stdout
            print(file=process.stdin, flush=True)
        assert process.wait(timeout=60) == 0
    grown = culeak.reporting("diff", "before.db", "after.db").one("keep_result", kind="device")
    assert (grown["bytes"], grown["count"]) == (5 * MIB, 5)
