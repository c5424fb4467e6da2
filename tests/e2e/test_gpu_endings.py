"""However the program ends, its GPU leak is reported."""

import os
import signal
import time

import pytest
from harness import line_of
from standin_driver import blame, needs_standin

pytest_plugins = ["standin_driver"]

LOST_BUFFER = [("leak", "device", "lost", 1000, 1)]


def assert_placed(finding):
    assert finding["bytes"] == 1000
    assert finding["stack"][0]["line"] == line_of("gpu/endings.c", "cuMemAlloc_v2(&buffer")


@pytest.mark.parametrize(
    ("ending", "end", "status", "number"),
    [
        ("by_return", "exit", 0, None),
        ("by_exit", "exit", 3, None),
        ("by_errx", "exit", 3, None),
        ("by_quick_exit", "exit", 0, None),
        ("by_abort", "signal", 134, signal.SIGABRT),
        ("by_segv", "signal", 139, signal.SIGSEGV),
        ("by_interrupt", "signal", 130, signal.SIGINT),
        ("by_term", "signal", 143, signal.SIGTERM),
        ("by_exec", "exec", None, None),
    ],
)
def test_every_ending(gpu, ending, end, status, number):
    result = gpu.twins("endings", "forget_buffer", ending, status=status or 0)
    assert blame(result) == LOST_BUFFER, result.stderr
    assert_placed(result.blamed[0])
    (process,) = [process for process in result.report["processes"] if process["uses_cuda"]]
    assert (process["end"], process["status"], process["signal"]) == (end, status, number)


def test_an_exit_from_inside_libc_reclaims_nothing(gpu):
    result = gpu.run("endings", "keep_buffer", "by_errx", status=3)
    result.assert_clean()
    assert result.one("keep_buffer", kind="device")["state"] == "reachable"


def test_after_sigkill_the_ledger_gives_what_was_open(gpu):
    result = gpu.run("endings", "forget_buffer", "by_kill", status=137)
    assert_placed(result.one("forget_buffer", kind="device", state="unscanned"))
    assert result.gaps
    assert "no leaks" not in result.stderr
    assert "forget_buffer" in result.stderr


def test_a_report_is_recovered_when_culeak_is_killed_too(gpu, culeak):
    with gpu.running("endings", "forget_buffer", "waiting", options=["-o", "killed.db"]) as process:
        process.stdout.readline()
        time.sleep(1.5)
        os.killpg(process.pid, signal.SIGKILL)
    result = culeak.reporting("report", "killed.db")
    assert_placed(result.one("forget_buffer", kind="device", state="unscanned"))
    assert result.gaps


def test_a_snapshot_finds_the_leak_and_the_program_carries_on(gpu, culeak):
    with gpu.running("endings", "forget_buffer", "waiting") as process:
        result = culeak.reporting("snapshot", int(process.stdout.readline()))
        process.communicate("\n", timeout=60)
    assert blame(result) == LOST_BUFFER, result.stdout
    assert result.report["processes"][0]["end"] == "running"
    assert process.returncode == 0


def test_a_forked_child_does_not_repeat_the_leak(gpu):
    result = gpu.run("endings", "forget_buffer", "after_fork")
    assert blame(result) == LOST_BUFFER, result.stderr
    assert len(result.blamed[0]["pids"]) == 1


def test_a_release_in_an_exit_handler_counts(gpu):
    result = gpu.run("endings", "freed_by_exit_handler")
    result.assert_clean()
    assert not result.findings("freed_by_exit_handler", kind="device")


@needs_standin("it shuts down at a known point")
def test_a_release_after_shutdown_excuses_no_other_block(gpu):
    result = gpu.run("endings", "one_of_two_freed_after_shutdown")
    assert blame(result) == [("leak", "device", "lost", 5000, 1)]


@needs_standin("it shuts down at a known point")
@pytest.mark.parametrize("case", ["freed_after_shutdown", "freed_and_forgotten_after_shutdown"])
def test_a_release_after_shutdown_is_harmless(gpu, case):
    result = gpu.run("endings", case)
    result.assert_clean()
    release = result.one("free_late", known="release-after-shutdown")
    assert release["verdict"] == "harmless"
    assert (release["misuse"]["mistake"], release["misuse"]["error"]) == ("shutdown", 4)
