"""Reads pprof profiles with Go's own tool."""

import shutil
import subprocess

import pytest


def pprof(profile, *options):
    if not shutil.which("go"):
        pytest.skip("Go's pprof is not installed")
    return subprocess.check_output(["go", "tool", "pprof", *options, profile], text=True)


def pprof_bytes(profile, column, function, *options):
    """What a function and all that it calls hold."""
    table = pprof(profile, "-top", "-unit=B", "-nodefraction=0", f"-sample_index={column}", *options)
    rows = [line.split() for line in table.splitlines() if line.endswith(f" {function}")]
    return int(rows[0][3].rstrip("B")) if rows else 0
