"""The toolkit's real libraries, as far as they run without a GPU."""

import sys

import pytest
from harness import CUDA, functions, line_of

POOL = "libstdc++-emergency-pool"


def library(name):
    found = sorted((CUDA / "lib64").glob(f"lib{name}.so.*"))
    if not found:
        pytest.skip(f"the CUDA toolkit's lib{name} is not installed")
    return found[0]


def test_one_load_of_nvrtc_is_harmless(culeak, build):
    result = culeak.run(build("host/loader.c"), "unload", 1, "-", library("nvrtc"))
    pool = result.one("main", known=POOL)
    assert (pool["verdict"], pool["bytes"], pool["count"]) == ("harmless", 72704, 1)
    assert pool["module"].startswith("libnvrtc.so")
    assert pool["evidence"]
    result.assert_clean()


@pytest.mark.parametrize("by_probe", [False, True], ids=["run", "probe"])
def test_each_load_of_nvrtc_loses_a_pool(culeak, build, by_probe):
    if by_probe:
        result = culeak.reporting("probe", "load", library("nvrtc"), "--cycles", 10)
    else:
        result = culeak.run(build("host/loader.c"), "unload", 10, "-", library("nvrtc"))
    growth = result.one(known=POOL, verdict="upstream", bytes=727040, count=10)["growth"]
    assert (growth["trend"], growth["cycle"], growth["bytes_per_cycle"]) == ("rising", "load", 72704)
    assert "72,704 B" in result.stderr
    result.assert_clean()


@pytest.mark.parametrize(
    ("kind", "name", "function", "call", "linked"),
    [
        ("nvrtc", "nvrtc", "make_program", "nvrtcCreateProgram", False),
        ("nvrtc", "nvrtc", "make_program", "nvrtcCreateProgram", True),
        ("cublas", "cublasLt", "make_preference", "cublasLtMatmulPreferenceCreate", False),
        ("nvjitlink", "nvJitLink", "make_link", "nvJitLinkCreate", False),
    ],
)
def test_forgotten_handle_is_one_leak(culeak, build, kind, name, function, call, linked):
    path = library(name)
    program = build("host/handles.c", *(["-DLINKED", path, f"-Wl,-rpath,{path.parent}"] if linked else []))
    result = culeak.run(program, kind, path)
    assert result.status == 0, result.stderr
    finding = result.one(verdict="leak", kind=kind, owner="program", bytes=0, count=1)
    assert result.blamed == [finding]
    assert (finding["call"], finding["release"]) == (call, call.replace("Create", "Destroy"))
    assert functions(finding["stack"])[0] == function
    assert finding["stack"][0]["line"] == line_of("host/handles.c", f"({call})")
    assert [part["kind"] for part in finding["includes"]] == ["host"]
    assert finding["release"] in result.stderr
    culeak.run(program, kind, path, "clean").assert_clean()


THROUGH_CTYPES = """
import ctypes, sys
nvrtc, program = ctypes.CDLL(sys.argv[1]), ctypes.c_void_p()
assert nvrtc.nvrtcCreateProgram(ctypes.byref(program), b"", b"k.cu", 0, None, None) == 0
if sys.argv[2] == "clean":
    assert nvrtc.nvrtcDestroyProgram(ctypes.byref(program)) == 0
"""


@pytest.mark.parametrize(("twin", "count"), [("faulty", 1), ("clean", 0)])
def test_handle_made_through_ctypes(culeak, twin, count):
    result = culeak.run(sys.executable, "-c", THROUGH_CTYPES, library("nvrtc"), twin)
    assert result.status == 0, result.stderr
    assert len(result.findings(kind="nvrtc", call="nvrtcCreateProgram")) == count
