"""Finds NVIDIA's headers and libraries in the toolkit and in this Python's wheels.

CULEAK_MORE_CUDA lists more folders, separated by colons, that each have an `include` or a `lib`. An unpacked
wheel's `nvidia/cu13` is one. They come first, so they can also replace the toolkit's older files.
"""

import functools
import os
import subprocess
import sys
import sysconfig
from pathlib import Path

import pytest
from harness import CUDA, ROOT

WHEELS = Path(sysconfig.get_path("purelib"))
PREFIXES = [
    *(Path(folder) for folder in os.environ.get("CULEAK_MORE_CUDA", "").split(":") if folder),
    CUDA,
    CUDA / "nvvm",
    *sorted(WHEELS.glob("nvidia/*")),
    WHEELS / "cutensor",
]


def needed(pattern):
    """Every match. Skips the test if there is none."""
    found = [path for prefix in PREFIXES for path in sorted(prefix.glob(pattern))]
    if not found:
        pytest.skip(f"{pattern} is neither in {CUDA} nor in a folder that CULEAK_MORE_CUDA names")
    return found


def include_flags(header):
    return ["-isystem", needed(f"include/{header}")[0].parent, "-isystem", CUDA / "include"]


def link_flags(*libraries):
    flags = []
    for name in libraries:
        path = needed(f"lib*/lib{name}.so.*")[0]
        # Unlike a RUNPATH, an RPATH serves the libraries' own needs too, and comes before LD_LIBRARY_PATH.
        flags += [path, f"-Wl,--disable-new-dtags,-rpath,{path.parent}:{CUDA}/lib64"]
    return flags


@functools.cache
def runtimes():
    script = ROOT / "scripts/cuda-runtimes"
    return Path(
        subprocess.check_output([script], env={**os.environ, "PYTHON": sys.executable}, text=True).strip()
    )


def runtime_file(release, name):
    """A file of one of the releases that scripts/cuda-runtimes fetches. Skips the test if it can't be had."""
    path = runtimes() / release / name
    if not path.exists():
        pytest.skip(f"scripts/cuda-runtimes could not fetch {release}/{name}")
    return path
