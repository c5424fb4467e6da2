"""What the tests of hazards, faults and real programs need of the machine."""

import ctypes.util
import os
import shutil
import subprocess
import time

import pytest
from harness import COMMAND

PATIENCE_SECONDS = 120
LONG = os.environ.get("CULEAK_LONG_TESTS") == "1"
IS_SANITIZED = "sanitize" in COMMAND.parts

long_test = pytest.mark.skipif(not LONG, reason="takes long; set CULEAK_LONG_TESTS=1")
only_the_agent = pytest.mark.skipif(
    IS_SANITIZED, reason="exercises the agent, which the sanitized build leaves as it is"
)


def need(program):
    return shutil.which(program) or pytest.skip(f"{program} is not installed")


def need_to_work(*command):
    """Returns the command, once it is seen to be able to run `true`."""
    need(command[0])
    tried = subprocess.run([*command, "true"], capture_output=True, text=True, check=False)
    if tried.returncode != 0:
        pytest.skip(f"{command[0]} is not permitted here: {tried.stderr.strip()}")
    return list(command)


def preloading(allocator):
    """The start of a command that runs the rest of it on another allocator."""
    library = ctypes.util.find_library(allocator) or pytest.skip(f"lib{allocator} is not installed")
    return ["sh", "-c", f'LD_PRELOAD="$LD_PRELOAD {library}" exec "$@"', "sh"]


def refusing(build, what):
    """The start of a command that runs the rest of it on a kernel that refuses something."""
    return need_to_work(build("host/refusing.c"), what)


def wait_until(condition):
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)
