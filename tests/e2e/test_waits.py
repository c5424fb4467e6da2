"""A snapshot is invisible to the system calls that it interrupts."""

import platform
import subprocess
from pathlib import Path

import pytest
from harness import ROOT
from surroundings import only_the_agent
from targets import ARM_ROOT, OLD_GLIBC

pytestmark = [
    only_the_agent,
    pytest.mark.skipif(bool(ARM_ROOT), reason="under qemu-user, /proc shows the emulator's system call"),
]


@pytest.fixture(scope="module", params=["own glibc", "glibc 2.41"])
def program(request, build):
    """From glibc 2.41 on, a call's number can't be read from the code before it."""
    if request.param == "own glibc":
        return build("host/waits.c")
    if OLD_GLIBC:
        pytest.skip("the programs are built for another C library")
    found = subprocess.run([ROOT / "scripts/new-glibc"], stdout=subprocess.PIPE, text=True, check=True)
    folder = found.stdout.strip() or pytest.skip("Debian 13's glibc could not be fetched")
    (loader,) = Path(folder).glob("ld-linux*")
    return build("host/waits.c", f"-Wl,--dynamic-linker={loader},--disable-new-dtags,-rpath={folder}")


@pytest.mark.parametrize("case", ["timeouts", "races", "transfers", "signals", "cancel"])
def test_calls_end_as_they_would_alone(culeak, program, case):
    if case == "races" and platform.machine() == "aarch64":
        pytest.skip("the result replaces a call's first argument, so only one that /proc showed is mended")
    result = culeak.run(program, case)
    assert (result.status, result.stdout, result.gaps) == (0, "ok\n", []), result.stderr


def test_a_thread_that_waits_on_in_the_handler_still_holds_its_blocks(culeak, program):
    assert culeak.run(program, "signals").status == 0
    held = culeak.reporting("report", "--all", "now.db").one("wait_long", kind="host")
    assert (held["state"], held["count"]) == ("reachable", 3)
