"""The agent is built without the toolkit, so its idea of CUDA is checked against one where there is one."""

import re
import subprocess

import pytest
from harness import CUDA, ROOT

pytestmark = pytest.mark.skipif(not (CUDA / "include/cuda.h").exists(), reason="needs the CUDA toolkit")


def test_structs_and_constants(build):
    assert build("gpu/declarations.c", "-c", f"-I{CUDA}/include").exists()


def test_each_lookup_version_is_one_that_the_driver_has():
    table = subprocess.run(
        [
            "cc",
            "-E",
            "-P",
            "-xc",
            "-DCALL(symbol, version, ...)=symbol=version;",
            ROOT / "src/catalog/calls.def",
        ],
        capture_output=True,
        text=True,
        check=True,
    ).stdout
    typedefs = "".join(path.read_text() for path in CUDA.glob("include/cuda*Typedefs.h"))
    known = set(re.findall(r"PFN_(\w+?)_v(\d{4,})", typedefs))
    rows = [(symbol, version) for symbol, version in re.findall(r"(\w+) *= *(\d+);", table) if version != "0"]
    assert len(rows) > 100
    assert [
        (symbol, version) for symbol, version in rows if (symbol.split("_")[0], version) not in known
    ] == []
