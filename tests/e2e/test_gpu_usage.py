"""Running out of GPU memory, and figures that add up to NVML's."""

import sqlite3
from contextlib import closing

import pytest
from harness import functions
from standin_driver import MIB, needs_standin

pytest_plugins = ["standin_driver"]

KNOWN_NVML = needs_standin("its NVML gives known figures")


def gpu_figures(result):
    return result.report["processes"][0]["memory"]["gpu"]


@pytest.fixture
def nvml(tmp_path):
    """Settings under which the stand-in NVML sees the process."""
    (tmp_path / "nvml").mkdir()
    return {"STANDIN_NVML_FOLDER": tmp_path / "nvml"}


def test_the_holders_at_the_first_failure_are_recorded(gpu):
    result = gpu.run("usage", "out_of_memory")
    result.assert_clean()
    failure = result.report["processes"][0]["out_of_memory"]
    assert (failure["call"], failure["requested_bytes"], failure["device"]) == ("cuMemAlloc", 1 << 40, 0)
    assert functions(failure["stack"])[0] == "ask_too_much"
    own = [holder for holder in failure["holders"] if holder["kind"] == "device"]
    assert [(functions(h["stack"])[0], h["kind"], h["bytes"], h["count"]) for h in own] == [
        ("load_weights", "device", 192 * MIB, 3),
        ("make_scratch", "device", MIB, 1),
    ]
    assert "load_weights" in result.stderr


def test_no_failure_no_record(gpu):
    assert gpu.run("usage", "clean", "out_of_memory").report["processes"][0]["out_of_memory"] is None


@KNOWN_NVML
def test_the_figures_add_up(gpu, nvml):
    figures = gpu_figures(gpu.run("usage", "steady", env=nvml))
    del figures["not_attributed_trend"], figures["books"]
    assert figures == {
        "tracked_bytes": 200 * MIB,
        "pool_idle_bytes": 24 * MIB,
        "not_attributed_bytes": 64 * MIB,  # the context itself
        "nvml_bytes": 288 * MIB,
        "unavailable": None,
    }


@KNOWN_NVML
@pytest.mark.parametrize("env", [{}, {"STANDIN_NVML_BROKEN": 1}], ids=["process-unseen", "broken"])
def test_without_nvmls_figure_the_report_says_why(gpu, env):
    result = gpu.run("usage", "steady", env=env)
    result.assert_clean()
    figures = gpu_figures(result)
    assert (figures["tracked_bytes"], figures["nvml_bytes"]) == (200 * MIB, None)
    assert figures["unavailable"]


@KNOWN_NVML
def test_growth_that_no_hook_sees_has_its_own_trend(gpu, nvml):
    # NVML is sampled by time, and a trend by time needs ten seconds.
    env = {**nvml, "STANDIN_HIDE_PER_LAUNCH": 2 * MIB, "CYCLES": 220, "PAUSE_US": 50_000}
    assert gpu_figures(gpu.run("growth", "launch_loop", env=env))["not_attributed_trend"] == "rising"


@KNOWN_NVML
@pytest.mark.parametrize(("twin", "rises"), [([], True), (["clean"], False)])
def test_a_long_start_up_is_not_growth(gpu, nvml, tmp_path, twin, rises):
    env = {**nvml, "STANDIN_HIDE_PER_LAUNCH": 2 * MIB}
    gpu.run("growth", *twin, "launches_then_loop", options=["-o", "run.db"], env=env)
    with closing(sqlite3.connect(tmp_path / "run.db")) as capture, capture:
        # Stretches the run to 20 s.
        capture.execute(
            "UPDATE samples SET time_ns = time_ns * 20000 / (SELECT max(time_ns) / 1000000 FROM samples)"
        )
        capture.execute("UPDATE checksum SET value = NULL")
    trend = gpu_figures(gpu.culeak.reporting("report", "run.db"))["not_attributed_trend"]
    assert (trend == "rising") == rises
