"""Finds the interpreters that tests run."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest
from harness import ROOT

# A t is a free-threaded build. The last two are fetched if need be.
VERSIONS = ["3.9", "3.10", "3.11", "3.12", "3.13", "3.13t", "3.14", "3.14t", "3.15"]


def find_python(version):
    """Looks in CULEAK_PYTHONS, a list of folders like PATH, then among pyenv's versions, then on the PATH."""
    pyenv = Path(os.environ.get("PYENV_ROOT", Path.home() / ".pyenv"))
    folders = [
        os.environ.get("CULEAK_PYTHONS", ""),
        *pyenv.glob(f"versions/{version}.*/bin"),
        *os.get_exec_path(),
    ]
    path = os.pathsep.join(str(folder) for folder in folders if folder and Path(folder).name != "shims")
    found = shutil.which(f"python{version}", path=path)
    if not found and version in VERSIONS[-2:]:
        found = subprocess.check_output([ROOT / "scripts/newer-python", version], text=True).strip()
    return found or pytest.skip(f"python{version} was not found; add its folder to CULEAK_PYTHONS")


def torch_python():
    return os.environ.get("CULEAK_TORCH_PYTHON") or pytest.skip("CULEAK_TORCH_PYTHON is not set")
