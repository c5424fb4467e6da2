"""The calls of culeak.h."""

import subprocess

import pytest
from harness import ROOT


@pytest.fixture
def program(build):
    return build("host/header.c")


@pytest.mark.parametrize(
    ("language", "standard"), [("c", "c89"), ("c", "c11"), ("c++", "c++98"), ("c++", "c++17")]
)
def test_header_compiles_strictly(language, standard):
    flags = [
        f"-std={standard}",
        "-Wall",
        "-Wextra",
        "-pedantic",
        "-Werror",
        "-fsyntax-only",
        f"-I{ROOT}/include",
    ]
    subprocess.run(["cc", *flags, "-x", language, "-"], input=b"#include <culeak.h>\n", check=True)


@pytest.mark.parametrize(("case", "output"), [("ignore", "0\n"), ("pool", "0\n"), ("snapshot", "0\n-1\n")])
def test_calls_do_nothing_outside_culeak(program, tmp_path, case, output):
    assert subprocess.check_output([program, case, "now.db"], cwd=tmp_path, text=True) == output
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("flags", [[], ["-no-pie", "-fno-pie"]], ids=" ".join)
def test_program_finds_culeak_and_survives_nonsense(culeak, build, flags):
    result = culeak.run(build("host/header.c", *flags), "nonsense")
    assert (result.status, result.stdout) == (0, "1\n")
    result.assert_clean()


def test_ignore(culeak, program):
    assert culeak.run(program, "no-ignore").one(verdict="leak")["bytes"] == 200
    result = culeak.run("--all", program, "ignore")
    assert result.one("make_inner", state="reachable")["held_by"]["root"]["kind"] == "ignored"
    result.assert_clean()


def test_custom_pool(culeak, program):
    finding = culeak.run(program, "pool").one("take_piece", kind="pooled")
    assert (finding["verdict"], finding["bytes"], finding["count"]) == ("leak", 100, 1)
    assert not culeak.run("--all", program, "pool", "clean").findings(kind="pooled")


def test_snapshot_to_a_path(culeak, program):
    final = culeak.run(program, "snapshot", "now.db")
    assert final.stdout == "1\n0\n"
    assert sorted(finding["bytes"] for finding in final.blamed) == [111, 222]
    snapshot = culeak.reporting("report", "now.db")
    assert [finding["bytes"] for finding in snapshot.blamed] == [111]
    assert [process["end"] for process in snapshot.report["processes"]] == ["running"]


def test_snapshot_to_a_numbered_file(culeak, program):
    assert culeak.run("-o", "final.db", program, "snapshot").stdout == "1\n0\n"
    (snapshot,) = [path for path in culeak.folder.glob("*.db") if path.name != "final.db"]
    assert culeak.reporting("report", snapshot).one(verdict="leak")["bytes"] == 111


def test_snapshot_that_cannot_be_written(culeak, program):
    result = culeak.run(program, "snapshot", "missing/now.db")
    assert (result.status, result.stdout) == (0, "1\n-1\n")
