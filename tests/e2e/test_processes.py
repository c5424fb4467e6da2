"""Every way to end, and every way to start another process."""

import os
import signal

import pytest
from harness import line_of

ENDINGS = {
    "return": 0,
    "exit": 3,
    "_exit": 3,
    "_Exit": 3,
    "quick_exit": 3,
    "pthread_exit": 0,
    "exit-in-thread": 3,
    "handler": 15,
    "abort": 128 + signal.SIGABRT,
    "segv": 128 + signal.SIGSEGV,
    "term": 128 + signal.SIGTERM,
    "raise-again": 128 + signal.SIGTERM,
    "int": 128 + signal.SIGINT,
    "hup": 128 + signal.SIGHUP,
    "pipe": 128 + signal.SIGPIPE,
}


def default_signals():
    """The tests may have been started in the background or under nohup, which ignore these."""
    for number in (signal.SIGINT, signal.SIGHUP):
        signal.signal(number, signal.SIG_DFL)


@pytest.fixture
def end_by(culeak, build):
    return lambda *case: culeak.run("--all", build("host/endings.c"), *case, preexec_fn=default_signals)


@pytest.fixture
def program(build):
    return build("host/processes.c")


@pytest.mark.parametrize(("case", "status"), ENDINGS.items())
def test_ending_is_scanned(end_by, case, status):
    result = end_by(case)
    (process,) = result.report["processes"]
    assert result.status == process["status"] == status
    assert (process["end"], process["signal"]) == (
        ("signal", status - 128) if status > 128 else ("exit", None)
    )
    assert result.blamed == [result.one("forget_buffer", state="lost", bytes=1000, count=1)]
    assert result.one("keep_buffer")["state"] == "reachable"
    end_by(case, "clean").assert_clean()


@pytest.mark.parametrize("case", ["small", "large", "moved", "mapping", "piece", "before_snapshot"])
def test_the_agent_leaves_no_pointer_in_a_register(culeak, build, case):
    result = culeak.run("--all", build("host/registers.c"), case)
    assert result.one(f"lose_{case}")["state"] == "lost", result.stderr


def test_sigkill_leaves_what_was_open(end_by):
    result = end_by("kill")
    (process,) = result.report["processes"]
    assert (result.status, process["end"], process["signal"]) == (137, "signal", 9)
    finding = result.one("forget_buffer", state="unscanned", bytes=1000, count=1)
    assert finding["stack"][0]["line"] == line_of("host/endings.c", "malloc(1000)")
    assert result.gaps
    assert "no leaks" not in result.stderr
    assert not end_by("kill", "clean").findings("forget_buffer")


def test_stack_overflow_is_never_an_all_clear(end_by):
    result = end_by("overflow")
    assert result.status == 128 + signal.SIGSEGV
    assert result.one("forget_buffer", bytes=1000)["state"] == ("unscanned" if result.gaps else "lost")


@pytest.mark.parametrize(
    ("case", "state"),
    {
        "live-frame-exit": "reachable",
        "live-frame-_exit": "reachable",
        "dead-frame": "lost",
        "main-frame": "lost",
    }.items(),
)
def test_only_live_frames_are_roots(end_by, case, state):
    assert end_by(case).one("make_local", bytes=250)["state"] == state


@pytest.mark.parametrize(
    ("case", "state"),
    [("after-call", "lost"), ("after-indirect-call", "lost"), ("leaf", "reachable"), ("label", "reachable")],
)
def test_below_the_stack_pointer_only_a_leaf_keeps_a_block(culeak, build, case, state):
    result = culeak.run("--all", build("host/red_zone.c", "-fno-stack-protector"), case)
    assert result.one("make_block")["state"] == state, result.stderr


@pytest.mark.parametrize("case", ["condition", "semaphore", "sleep", "reading", "abort", "errx"])
def test_stale_words_in_libcs_frames_hide_nothing(culeak, build, case):
    """Lazy binding would overwrite the litter."""
    result = culeak.run("--all", build("host/stale.c", "-O2", "-Wl,-z,now"), case)
    assert result.blamed == [result.one("make_lost", state="lost", bytes=777)]
    assert [finding["state"] for finding in result.findings("make_buffer")] == ["reachable"] * (
        case == "reading"
    )


@pytest.mark.parametrize("case", ["atexit", "destructor"])
def test_scan_follows_the_exit_handlers(end_by, case):
    assert not end_by(case).findings("keep_buffer")


@pytest.mark.parametrize(("env", "count"), [({}, 1), ({"PLUGIN_FREES_STATE": 1}, 0)])
def test_scan_follows_library_destructors(culeak, build, env, count):
    plugin = build("host/plugin.c", "-shared", "-fPIC", name="libplugin.so")
    result = culeak.run("--all", build("host/loader.c"), "keep", 1, "plugin_keep", plugin, env=env)
    assert len(result.findings("plugin_keep")) == count


def assert_one_leak_each(result):
    assert (result.status, result.gaps) == (0, []), result.stderr
    parent, child = map(int, result.stdout.split())
    assert result.one("parent_leak", verdict="leak", bytes=111, count=1)["pids"] == [parent]
    assert result.one("child_leak", verdict="leak", bytes=222, count=1)["pids"] == [child]
    assert len(result.blamed) == 2


@pytest.mark.parametrize(
    "case", ["fork", "fork-exec", "vfork", "posix_spawn", "posix_spawnp", "system", "popen"]
)
def test_child_is_followed_and_repeats_nothing(culeak, program, case):
    assert_one_leak_each(culeak.run(program, case))
    culeak.run(program, case, "clean").assert_clean()


@pytest.mark.parametrize(
    "case", ["execv", "execve", "execvp", "execvpe", "execl", "execlp", "execle", "fexecve", "clearenv"]
)
def test_both_sides_of_an_exec_are_scanned(culeak, program, case):
    result = culeak.run(program, case)
    assert_one_leak_each(result)
    ends = {
        process["command"][1]: (process["end"], process["status"]) for process in result.report["processes"]
    }
    assert ends == {case: ("exec", None), "child": ("exit", 0)}
    culeak.run(program, case, "clean").assert_clean()


@pytest.mark.parametrize("case", ["failed-exec", "close-all"])
def test_watching_survives(culeak, program, case):
    result = culeak.run(program, case)
    (process,) = result.report["processes"]
    assert (process["end"], process["status"], process["gaps"]) == ("exit", 0, [])
    assert result.one(verdict="leak")["bytes"] == 111


def test_fork_while_other_threads_allocate(culeak, program):
    result = culeak.run(program, "fork-among-threads")
    assert (result.status, result.gaps) == (0, [])
    children = result.one("child_leak", verdict="leak", bytes=2220, count=10)
    assert sorted(children["pids"]) == sorted(map(int, result.stdout.split()[1:]))
    assert len(result.blamed) == 2


@pytest.mark.parametrize(
    "wrapper",
    [
        ["env", "-i"],
        ["env", "-u", "LD_PRELOAD"],
        ["env", "LD_PRELOAD=libm.so.6"],
        ["sh", "-c", 'exec "$@"', "sh"],
        ["sh", "-c", 'cd /; "$@"; exit $?', "sh"],
        ["bash", "-c", 'set -o pipefail; (env -i "$@") | cat', "bash"],
        ["./wrapper.sh"],
    ],
    ids=" ".join,
)
def test_wrappers_are_followed(culeak, build, wrapper):
    script = culeak.folder / "wrapper.sh"
    script.write_text('#!/bin/sh\nunset LD_PRELOAD\n"$@"\n')
    script.chmod(0o755)
    result = culeak.run(*wrapper, build("host/leak.c"), 3)
    assert (result.status, result.gaps) == (3, [])
    assert result.one("forget_buffer", verdict="leak")["bytes"] == 1000


def test_users_own_preload_is_kept(culeak):
    result = culeak.run("env", "LD_PRELOAD=libm.so.6", "cat", "/proc/self/maps")
    assert "libm.so" in result.stdout or "libm-" in result.stdout


def test_static_child_is_a_gap(culeak, build):
    result = culeak.run("sh", "-c", '"$0"; exit 0', build("host/leak.c", "-static", name="standalone"))
    assert result.status == 0
    assert ["standalone" in gap for gap in result.gaps] == [True]
    assert "no leaks" not in result.stderr


@pytest.mark.skipif(not os.path.exists("/sbin/ldconfig"), reason="this system has no static ldconfig")
def test_static_system_tool_is_only_a_note(culeak):
    result = culeak.run("sh", "-c", "/sbin/ldconfig -p; exit 0")
    assert not result.gaps
    assert any("ldconfig" in note for process in result.report["processes"] for note in process["notes"])
