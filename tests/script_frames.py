"""Captures in which a Python or an R script leaves device memory open, through an installed package.

The stand-in driver loses a block of its own there too, so that there is something to report to NVIDIA.
"""

import shutil
import sys

import pytest
from harness import PROGRAMS

SETTINGS = {"STANDIN_LOSE_PER_CONTEXT": 5720, "PYTHONDONTWRITEBYTECODE": 1}
PYTHON = """\
def load_batch():
    import device
    for _ in range(30): device.restart()  # A word that Python left behind may point into any one lost block.
    device.allocate(4096)


eval("(lambda: load_batch())()")
"""
R = 'dyn.load("{}"); fit_model <- function() .C("forgets"); analyse <- function() fit_model(); x <- analyse()'


def install(gpu, file):
    folder = gpu.culeak.folder / "site-packages"
    folder.mkdir()
    return shutil.copy(file, folder / file.name)


def record_python(gpu):
    package = install(gpu, PROGRAMS / "scripts/device.py")
    (gpu.culeak.folder / "train.py").write_text(PYTHON)
    environment = gpu.environment({**SETTINGS, "PYTHONPATH": package.parent})
    gpu.culeak.run("-o", "python.db", sys.executable, "train.py", env=environment)
    return "python.db"


def record_r(gpu):
    if not shutil.which("Rscript"):
        pytest.skip("R is not installed (r-base-core)")
    package = install(
        gpu,
        gpu.builder(
            "scripts/leakpkg/src/compute.c",
            "-shared",
            "-fPIC",
            gpu.standins / "libcuda.so.1",
            name="compute.so",
        ),
    )
    gpu.culeak.run(
        "-o",
        "r.db",
        "Rscript",
        "--default-packages=NULL",
        "-e",
        R.format(package),
        env=gpu.environment(SETTINGS),
    )
    return "r.db"
