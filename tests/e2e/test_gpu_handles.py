"""A leaked library handle is one finding, with all that stands behind it."""

import pytest
from harness import CUDA, PROGRAMS, functions, line_of
from standin_driver import MIB, REAL_DRIVER, amount, blame, needs_standin, needs_toolkit

pytest_plugins = ["standin_driver"]

CUBLAS_DEVICE_BYTES = 67_240_960
SCRIPT = PROGRAMS / "gpu/handles.py"


@pytest.fixture
def linked(gpu):
    return gpu.build("handles", libraries=("libcuda.so.1", "libcublas.so.13", "libcufft.so.12"))


@pytest.fixture(params=["linked", "dlopen"])
def program(request, gpu):
    return (
        request.getfixturevalue("linked") if request.param == "linked" else gpu.build("handles", "-DLOADED")
    )


def only_handle(result, kind, call, release):
    assert blame(result) == [("leak", kind, "lost", 0, 1)], result.stderr
    (handle,) = result.blamed
    assert (handle["owner"], handle["call"], handle["release"]) == ("program", call, release)
    return handle


def test_a_cublas_handle(gpu, program):
    result = gpu.twins(program, "blas_handle")
    handle = only_handle(result, "cublas", "cublasCreate", "cublasDestroy")
    assert handle["stack"][0]["line"] == line_of("gpu/handles.c", "the only handle")
    assert amount(handle["includes"], "device") == (CUBLAS_DEVICE_BYTES, 3)
    assert amount(handle["includes"], "event") == (0, 18)
    assert amount(handle["includes"], "host")[0] >= 68_000
    assert amount(handle["includes"], "library") == (0, 0), "cublasDestroy wouldn't release one-time state"
    assert not result.findings(verdict="upstream"), result.stderr
    assert "cublasDestroy" in result.stderr


@pytest.mark.parametrize(("case", "call"), [("fft_plan", "cufftPlan1d"), ("fft_plan_many", "cufftPlanMany")])
def test_a_cufft_plan(gpu, program, case, call):
    gpu.run(program, "clean", case).assert_clear()
    plan = gpu.run(program, case).one(rule="untraced-handle")
    assert (plan["kind"], plan["count"], plan["call"], plan["release"]) == ("cufft", 1, call, "cufftDestroy")
    assert functions(plan["stack"])[0] == case
    # With a single plan, the stand-in's shared table can't be told from the plan's own memory.
    assert amount(plan["includes"], "device") == ((8 * MIB, 1) if REAL_DRIVER else (8 * MIB + 4096, 2))


def test_a_kept_handle_and_what_it_holds_are_no_leak(gpu, linked):
    result = gpu.run(linked, "blas_handle_in_global")
    result.assert_clean()
    handle = result.one(kind="cublas", owner="program")
    assert (handle["verdict"], handle["held_by"]["root"]["name"]) == ("held", "global_handle")


def test_a_handle_per_request(gpu, linked):
    result = gpu.twins(linked, "blas_handle_per_request")
    assert blame(result) == [("leak", "cublas", "lost", 0, 12)], result.stderr
    (handles,) = result.blamed
    assert amount(handles["includes"], "device") == (12 * CUBLAS_DEVICE_BYTES, 36)
    growth = handles["growth"]
    assert (growth["trend"], growth["cycle"], growth["count_per_cycle"]) == ("rising", "request", 1)


@needs_standin("it can be told to lose memory")
@pytest.mark.parametrize("fault", ["STANDIN_LOSE_PER_HANDLE", "STANDIN_LOSE_PER_USE"])
def test_what_a_destroyed_handle_leaves_is_nvidias(gpu, linked, fault):
    result = gpu.run(linked, "blas_handle_used", env={fault: 5720})
    result.assert_clean()
    lost = result.one(verdict="upstream")
    assert (lost["owner"], lost["module"], lost["bytes"]) == ("nvidia", "libcublas.so.13", 5720)


@pytest.mark.parametrize(
    ("case", "kind", "release"),
    [
        ("cublas", "cublas", "cublasDestroy"),
        ("cufft", "cufft", "cufftDestroy"),
        ("driver", "graph", "cuGraphDestroy"),
        pytest.param("nvrtc", "nvrtc", "nvrtcDestroyProgram", marks=needs_toolkit("lib64/libnvrtc.so.13")),
    ],
)
def test_what_a_script_leaves_open_through_ctypes_is_listed(gpu, case, kind, release):
    clean = gpu.run(SCRIPT, "clean", case)
    assert not clean.findings(kind=kind, owner="program"), clean.stderr
    result = gpu.run(SCRIPT, case)
    handle = result.one(kind=kind, owner="program")
    assert (handle["count"], handle["release"]) == (1, release)
    assert "no pointer" not in handle["explanation"].lower()
    assert handle["call"] in result.stderr


@needs_toolkit("include/nvrtc.h", "include/nvJitLink.h", "lib64/libcublasLt.so")
@pytest.mark.parametrize(
    ("case", "kind", "call", "release"),
    [
        ("rtc_program", "nvrtc", "nvrtcCreateProgram", "nvrtcDestroyProgram"),
        ("compiled_rtc_program", "nvrtc", "nvrtcCreateProgram", "nvrtcDestroyProgram"),
        ("jit_linker", "nvjitlink", "nvJitLinkCreate", "nvJitLinkDestroy"),
        ("matmul_description", "cublas", "cublasLtMatmulDescCreate", "cublasLtMatmulDescDestroy"),
        ("matrix_layout", "cublas", "cublasLtMatrixLayoutCreate", "cublasLtMatrixLayoutDestroy"),
        ("matmul_preference", "cublas", "cublasLtMatmulPreferenceCreate", "cublasLtMatmulPreferenceDestroy"),
    ],
)
def test_handles_of_the_real_libraries(gpu, case, kind, call, release):
    toolkit = ["-isystem", CUDA / "include", f"-L{CUDA}/lib64", "-lnvrtc", "-lnvJitLink", "-lcublasLt"]
    handle = only_handle(gpu.twins(gpu.build("toolkit_handles", *toolkit), case), kind, call, release)
    assert case in functions(handle["stack"])[:2]
    assert amount(handle["includes"], "host")[0] > 0
