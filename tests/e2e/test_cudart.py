"""A CUDA runtime that is linked into the program: NVIDIA's releases, and a stand-in that makes resources."""

import shutil
import sqlite3
import subprocess
from contextlib import closing

import pytest
from harness import functions
from nvidia_files import runtime_file
from standin_driver import MIB, SOURCES, blame, needs_standin

pytest_plugins = ["standin_driver"]
pytestmark = needs_standin("these are about the lookups, and the real driver may be older than the runtime")

SHAPES = {
    "12.1": [],
    "12.9": ["-DASKS_EMPTY_NAME"],
    "13.1": ["-DASKS_EMPTY_NAME", "-DSPREAD_OUT"],
    "dlsym": ["-DBY_DLSYM"],
}
STRIPPED_OR_NOT = pytest.mark.parametrize("stripping", [["-s"], []], ids=["stripped", "symbols"])
NEWEST_DRIVER = {"STANDIN_VERSION": 13050}


def with_runtime(gpu, *flags):
    return gpu.build("runtime_user", SOURCES / "libraries/cudart.c", *flags)


@STRIPPED_OR_NOT
@pytest.mark.parametrize("shape", SHAPES)
def test_the_runtime_is_known_however_it_looks_up(gpu, shape, stripping):
    program = with_runtime(gpu, *SHAPES[shape], *stripping)
    result = gpu.twins(program, "memory")
    assert blame(result) == [("leak", "device", "lost", MIB, 1)]
    assert "Release it with cudaFree" in result.stderr
    result = gpu.run(program, "resets", options=["--all"])
    result.assert_clear()
    assert not result.findings(owner="program", kind="context") + result.findings(
        owner="program", kind="library"
    )


@STRIPPED_OR_NOT
@pytest.mark.parametrize("case", ["own_lookup_first", "entry_point"])
def test_the_programs_own_calls_of_the_driver_stay_its_own(gpu, case, stripping):
    result = gpu.twins(with_runtime(gpu, *stripping), case)
    assert blame(result) == [("leak", "module", "lost", 0, 1)]


def test_a_table_of_the_whole_driver_is_no_runtime(gpu):
    result = gpu.run(with_runtime(gpu, "-DNO_ERROR_NAMES", "-s"), "memory")
    assert result.one(verdict="leak", kind="device")["release"] == "cuMemFree"


@pytest.mark.parametrize("spread", [[], ["-DSPREAD_OUT"]])
def test_the_empty_name_is_enough_to_know_the_runtime_by(gpu, spread):
    result = gpu.run(with_runtime(gpu, "-DASKS_EMPTY_NAME", "-DNO_ERROR_NAMES", "-s", *spread), "memory")
    assert result.one(verdict="leak", kind="device")["release"] == "cudaFree"


def extent_in(culeak, module):
    with closing(sqlite3.connect(culeak.folder / "run.db")) as capture:
        query = "SELECT cudart_start, cudart_end FROM modules WHERE path LIKE ?"
        ((start, end),) = capture.execute(query, [f"%/{module.name}"])
    return range(start, end)


def addresses(program):
    lines = subprocess.check_output(["nm", "--defined-only", program], text=True).splitlines()
    return {name: int(address, 16) for address, _, name in map(str.split, lines)}


@pytest.mark.parametrize("release", ["12.1", "12.9", "newest"])
def test_a_real_static_runtime(gpu, culeak, tmp_path, release):
    archive = runtime_file(release, "lib/libcudart_static.a")
    program = gpu.build("static_runtime", archive, "-lrt", "-lstdc++", libraries=())
    places = addresses(program)
    result = gpu.twins(program, options=["--all", "-o", "run.db"], env=NEWEST_DRIVER)
    assert (blame(result), result.gaps) == ([("leak", "host", "lost", 300, 1)], [])
    assert [functions(finding["stack"])[0] for finding in result.findings(owner="program")] == ["lose_block"]
    whole = extent_in(culeak, program)
    assert [name for name in ("cudaMalloc", "cudaFree", "main", "lose_block") if places[name] in whole] == [
        "cudaMalloc",
        "cudaFree",
    ]

    stripped = tmp_path / "stripped"
    subprocess.run(["strip", program, "-o", stripped], check=True)
    result = gpu.twins(stripped, options=["--all", "-o", "run.db"], env=NEWEST_DRIVER)
    assert blame(result) == [("leak", "host", "lost", 300, 1)]
    guessed = extent_in(culeak, stripped)
    assert guessed and guessed[0] in whole and guessed[-1] in whole


def test_the_real_runtime_of_cuda_11(gpu, culeak, tmp_path):
    """Only its shared library is published. Under another name, that is a stripped module with cudart."""
    library = shutil.copy(runtime_file("11.8", "lib/libcudart.so.11.0"), tmp_path / "libsolver.so")
    program = gpu.build("loaded_runtime", libraries=())
    gpu.run(program, library, options=["--all", "-o", "run.db"]).assert_clean()
    assert extent_in(culeak, library)
