"""A program that damages its own ledger gets a gap, and never stops the command."""

import subprocess

import pytest
from harness import ROOT

ZEROS, ONES, RANDOM = 0, 255, 256


@pytest.fixture
def scribble(culeak, build):
    program = build("host/scribbler.c", f"-I{ROOT}/src")

    def scribble(*arguments):
        result = culeak.run("-o", "run.db", "--error-exitcode", 9, "--fail-on", "gap", program, *arguments)
        assert culeak.reporting("report", "run.db").report == result.report
        return result

    return scribble


def assert_damaged(result, cause=""):
    assert result.status == 9, result.stderr
    assert any(f"the ledger is damaged ({cause}" in gap for gap in result.gaps), result.stderr
    assert "no leaks" not in result.stderr


def test_an_untouched_ledger_has_no_gap(scribble):
    result = scribble("nothing", 0, "after")
    assert (result.status, result.gaps, result.one(verdict="leak")["count"]) == (0, [], 10)


@pytest.mark.parametrize("part", ["header", "tables", "modules", "nodes", "sites", "results", "everything"])
def test_a_part_overwritten_after_the_scan(scribble, part):
    for fill in ZEROS, ONES, RANDOM:
        assert_damaged(scribble(part, fill, "after"))


@pytest.mark.parametrize("part", ["frames", "threads", "series", "changes"])
def test_a_leak_is_still_found_in_what_is_left(scribble, part):
    result = scribble(part, RANDOM, "after")
    assert_damaged(result)
    assert result.one(verdict="leak")["bytes"] == 10000


@pytest.mark.parametrize("part", ["header", "tables", "sites", "everything"])
def test_a_part_overwritten_before_the_scan(scribble, part):
    for fill in ZEROS, ONES, RANDOM:
        result = scribble(part, fill, "before")
        assert result.status == 9 and result.gaps, result.stderr


def test_a_scan_that_never_ran_is_not_believed(scribble):
    assert_damaged(scribble("scan_is_final", 0, "before"), "the scan's results")


def test_a_cyclic_list(scribble):
    result = scribble("spawns", 0, "after")
    assert_damaged(result, "its list of started programs")
    assert len(result.gaps) == 1


def test_a_file_that_is_cut_short_under_the_command(scribble):
    assert_damaged(scribble("file", 0, "after", "run.db"), "its file was cut short")


def test_scribbling_while_the_command_reads(scribble):
    assert_damaged(scribble("anywhere", RANDOM, "meanwhile", "run.db"))


def test_another_process_is_not_taken_for_the_program(scribble):
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE) as bystander:
        result = scribble("pid", bystander.pid, "before")
    assert bystander.returncode == 0
    assert_damaged(result, "its header")
    assert result.report["processes"][0]["pid"] != bystander.pid
