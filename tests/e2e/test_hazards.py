"""Things that a preloaded checker can break in the program."""

import os
import shutil
import signal

import pytest
from surroundings import need_to_work, only_the_agent, preloading


@pytest.fixture
def hazard(culeak, build):
    plugin = build("host/allocating_plugin.c", "-shared", "-fPIC")
    return lambda variant: culeak.run(build("host/hazards.cpp"), variant, plugin, timeout=60)


@pytest.mark.parametrize(
    "variant",
    ["constructor-waits", "fork-during-unloads", "sleeps", "dlerror", "deep-handler", "default-handlers"],
)
def test_the_program_is_unharmed(hazard, variant):
    result = hazard(variant)
    assert (result.status, result.stdout) == (0, "ok\n")
    result.assert_clean()


@pytest.mark.parametrize("variant", ["term-in-ppoll", "term-then-exit"])
def test_a_fatal_signal_still_kills(hazard, variant):
    result = hazard(variant)
    assert (result.status, result.stdout, result.gaps) == (143, "", [])


@only_the_agent
def test_a_thread_that_is_only_slow_is_waited_for(hazard):
    result = hazard("slow-thread")
    assert (result.status, result.stdout) == (0, "ok\n")
    result.assert_clean()


def test_a_crash_inside_realloc_loses_nothing(hazard):
    result = hazard("crash-in-realloc")
    assert result.status == 128 + signal.SIGSEGV
    assert result.one("crash_in_realloc", bytes=55)["state"] == "reachable"
    result.assert_clean()


@pytest.mark.parametrize(("name", "fate"), [("embedder", "reuse"), ("python3", "unmap")])
def test_python_may_finalise_while_a_daemon_thread_allocates(culeak, build, name, fate):
    program = shutil.copy(build("host/finalising.c", "-rdynamic"), culeak.folder / name)
    result = culeak.run(program, fate)
    assert (result.status, result.gaps) == (0, []), result.stderr


def test_a_small_lost_block_may_be_unreadable(culeak, build):
    result = culeak.run(build("host/unreadable_leak.c"))
    assert (result.status, result.gaps) == (0, [])
    assert [finding["bytes"] for finding in result.blamed] == [77]


def test_malloc_looked_up_in_libc_is_watched(hazard):
    result = hazard("libc-handle")
    assert ([finding["bytes"] for finding in result.blamed], result.gaps) == ([444], [])


@only_the_agent
@pytest.mark.parametrize(
    ("allocator", "sizes"), [("jemalloc", [501, 503, 5020]), ("tcmalloc_minimal", [601, 602])]
)
def test_an_allocators_own_calls_are_watched(culeak, build, allocator, sizes):
    command = [*preloading(allocator), build("host/own_calls.c"), allocator]
    result = culeak.run(*command)
    assert (result.status, result.gaps) == (0, []), result.stderr
    assert sorted(finding["bytes"] for finding in result.blamed) == sizes
    culeak.run(*command, "clean").assert_clean()


def test_a_long_chain_of_sites_has_a_short_path(culeak, build):
    result = culeak.run("--all", build("host/worker.c"), "none", 100)
    links = result.findings("add_link", state="reachable")
    assert sum(link["count"] for link in links) == 100
    assert max(len(link["held_by"]["through"]) for link in links) < 20


@only_the_agent
def test_a_pid_from_another_namespace_is_not_signalled(culeak):
    """The killed shell and the bystander are each the second process of their namespace."""
    new_pids = ["unshare", "--pid", "--fork", "--mount-proc"]
    outer = need_to_work(*new_pids, "--map-root-user")
    script = 'sleep 600 & "$@"; kill $!; wait $!; echo "$! $?"'
    inner = [*new_pids, "sh", "-c", """sh -c 'echo $$; kill -9 $$'; exit 0"""]
    result = culeak.run(*inner, under=[*outer, "sh", "-c", script, "sh"])
    assert result.stdout == f"2\n2 {128 + signal.SIGTERM}\n"
    assert result.gaps


def test_a_child_without_a_ledger_is_a_gap(hazard):
    result = hazard("fork-without-descriptors")
    assert result.stdout == "ok\n"
    assert ["forked child" in gap for gap in result.gaps] == [True]


@only_the_agent
@pytest.mark.parametrize(
    ("variant", "gap"), [("deaf-thread", "stop for the scan: deaf"), ("other-namespace", "bypasses")]
)
def test_what_cannot_be_seen_is_a_gap(hazard, variant, gap):
    result = hazard(variant)
    assert (result.status, result.stdout, result.blamed) == (0, "ok\n", [])
    assert [gap in text for text in result.gaps] == [True]


@only_the_agent
@pytest.mark.parametrize(
    ("case", "status", "output", "allowed_gap"),
    [
        ("jump", 0, "ok\n", "left malloc"),
        ("exit", 0, "ok\n", "left malloc"),
        ("suspend", 0, "ok\n", "suspended inside malloc"),
        ("raise", 143, "", None),
        ("term", 143, "", None),
    ],
)
def test_handler_that_interrupts_the_agent(culeak, build, case, status, output, allowed_gap):
    result = culeak.run("--no-capture", build("host/interruptions.c"), case)
    assert (result.status, result.stdout) == (status, output)
    assert [gap for gap in result.gaps if not allowed_gap or allowed_gap not in gap] == []
    assert result.gaps or case != "jump"


@pytest.mark.parametrize("case", ["daemon", "double-fork"])
def test_daemon_is_reported_and_carries_on(culeak, build, case):
    orders, answers = os.pipe(), os.pipe()
    with open(orders[1], "wb", 0) as order, open(answers[0], "rb") as answer:
        try:
            ends = (orders[0], answers[1])
            result = culeak.run(build("host/daemon.c"), case, *ends, pass_fds=ends)
        finally:
            os.close(orders[0])
            os.close(answers[1])
        assert result.status == 0
        assert ["still running" in gap for gap in result.gaps] == [True]
        assert result.one("lose_in_daemon", verdict="leak")["bytes"] == 333
        order.write(b"w")
        assert answer.read() == b"done\n"


def test_an_installed_programs_one_time_losses_are_not_the_users(culeak):
    result = culeak.run("perl", "-e", "print 1", env={"LC_ALL": "C.UTF-8"})
    result.assert_clean()
    assert result.findings(owner="library", state="lost", verdict="upstream")


def test_system_keeps_its_command_when_the_environment_was_cleared(culeak):
    script = """import os; os.environ.clear(); os.system("echo 'it'\\\\''s' \\"$0\\"")"""
    result = culeak.run("/usr/bin/python3", "-c", script)
    assert (result.stdout, result.gaps) == ("it's sh\n", [])
    assert len(result.report["processes"]) == 2
