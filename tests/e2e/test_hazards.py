"""Things that a preloaded checker can break in the program."""

import pytest


@pytest.fixture
def hazard(culeak, build):
    plugin = build("host/allocating_plugin.c", "-shared", "-fPIC")
    return lambda variant: culeak.run(build("host/hazards.cpp"), variant, plugin, timeout=60)


@pytest.mark.parametrize(
    "variant", ["constructor-waits", "fork-during-unloads", "sleeps", "dlerror", "deep-handler"]
)
def test_the_program_is_unharmed(hazard, variant):
    result = hazard(variant)
    assert (result.status, result.stdout) == (0, "ok\n")
    result.assert_clean()


@pytest.mark.parametrize("variant", ["term-in-ppoll", "term-then-exit"])
def test_a_fatal_signal_still_kills(hazard, variant):
    result = hazard(variant)
    assert (result.status, result.stdout, result.gaps) == (143, "", [])


def test_a_child_without_a_ledger_is_a_gap(hazard):
    result = hazard("fork-without-descriptors")
    assert result.stdout == "ok\n"
    assert ["forked child" in gap for gap in result.gaps] == [True]


def test_an_installed_programs_one_time_losses_are_not_the_users(culeak):
    result = culeak.run("perl", "-e", "print 1", env={"LC_ALL": "C.UTF-8"})
    result.assert_clean()
    assert result.findings(owner="library", state="lost", verdict="upstream")


def test_system_keeps_its_command_when_the_environment_was_cleared(culeak):
    script = """import os; os.environ.clear(); os.system("echo 'it'\\\\''s' \\"$0\\"")"""
    result = culeak.run("/usr/bin/python3", "-c", script)
    assert (result.stdout, result.gaps) == ("it's sh\n", [])
    assert len(result.report["processes"]) == 2
