"""A real R package, whose compiled code calls the stand-in driver."""

import os
import shutil
import subprocess

import pytest
from harness import COMMAND, PROGRAMS, line_of
from standin_driver import blame

pytest_plugins = ["standin_driver"]
pytestmark = pytest.mark.skipif(not shutil.which("R"), reason="R is not installed (r-base-core)")

SCRIPT = 'analyse <- function() leakpkg::compute("{}"); (function() analyse())()\n'
LEAK = ("leak", "device", "lost", 4, 1)


@pytest.fixture(scope="module")
def library(tmp_path_factory, standins):
    folder = tmp_path_factory.mktemp("r")
    package = shutil.copytree(PROGRAMS / "scripts/leakpkg", folder / "source/leakpkg")
    environment = {**os.environ, "PKG_LIBS": str(standins / "libcuda.so.1")}
    subprocess.run(
        ["R", "CMD", "INSTALL", "--no-test-load", "-l", folder, package], env=environment, check=True
    )
    return folder


@pytest.fixture
def environment(gpu, library):
    return gpu.environment({"R_LIBS": str(library)})


def test_a_clean_package(culeak, environment):
    culeak.run("Rscript", "-e", SCRIPT.format("clean"), env=environment).assert_clean()


def test_a_leak_has_rs_calls(culeak, environment):
    result = culeak.run("Rscript", "-e", SCRIPT.format("forgets"), env=environment)
    assert blame(result) == [LEAK], result.stderr
    stack = result.blamed[0]["stack"]
    assert (stack[0]["function"], stack[0]["line"]) == (
        "forgets",
        line_of("scripts/leakpkg/src/compute.c", "&forgotten"),
    )
    calls = [frame["function"] for frame in stack if frame["language"] == "r"]
    assert calls == ["leakpkg::compute", "analyse", "<anonymous>"]
    assert "leakpkg::compute" in result.stderr and not result.gaps


def test_allocating_into_an_int(culeak, environment):
    result = culeak.run("R", "--vanilla", input=SCRIPT.format("into_int"), env=environment)
    assert LEAK in blame(result), result.stderr
    assert result.one(verdict="misuse")["misuse"]["mistake"] == "truncated"


def test_as_rs_debugger(tmp_path, environment):
    done = subprocess.run(
        ["R", "-d", COMMAND, "--vanilla"],
        input=SCRIPT.format("forgets"),
        cwd=tmp_path,
        env={**os.environ, **environment},
        capture_output=True,
        text=True,
        check=True,
    )
    assert "LEAK 1  4 B of device memory" in done.stderr and "culeak R ARGUMENTS" in done.stderr
