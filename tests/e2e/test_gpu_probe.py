"""`culeak probe` tells whether an NVIDIA call leaks."""

import re

import pytest
from standin_driver import REAL_DRIVER, needs_standin, needs_toolkit

pytest_plugins = ["standin_driver"]

NVRTC = needs_toolkit("lib64/libnvrtc.so.13")


def rising(result):
    return [finding for finding in result.findings() if finding["growth"]["trend"] == "rising"]


def on_a_real_gpu(name, library):
    no_standin = pytest.mark.skipif(not REAL_DRIVER, reason=f"{name} has no stand-in, and needs a GPU")
    return pytest.param(name, marks=[no_standin, needs_toolkit(f"lib64/{library}")])


@pytest.mark.parametrize(
    "name",
    [
        *("init", "context", "reset", "stream", "event", "cublas", "cufft"),
        pytest.param("nvrtc", marks=NVRTC),
        pytest.param("nvjitlink", marks=needs_toolkit("lib64/libnvJitLink.so.13")),
        on_a_real_gpu("cublaslt", "libcublasLt.so.13"),
        on_a_real_gpu("cudnn", "libcudnn.so.9"),
        on_a_real_gpu("curand", "libcurand.so.10"),
        on_a_real_gpu("cusolver", "libcusolver.so.12"),
        on_a_real_gpu("cusparse", "libcusparse.so.12"),
        on_a_real_gpu("nccl", "libnccl.so.2"),
    ],
)
def test_a_probe_is_itself_a_correct_program(gpu, name):
    result = gpu.probe(name, "--cycles", 10)
    result.assert_clean()
    assert not rising(result), result.stderr


@needs_standin("it can be told to lose memory")
@pytest.mark.parametrize(
    ("name", "fault", "module"),
    [
        ("context", "STANDIN_LOSE_PER_CONTEXT", "libcuda.so.1"),
        ("reset", "STANDIN_LOSE_PER_CONTEXT", "libcuda.so.1"),
        ("reset", "STANDIN_LOSE_PER_LAUNCH", "libcuda.so.1"),
        ("cublas", "STANDIN_LOSE_PER_HANDLE", "libcublas.so.13"),
        ("cublas", "STANDIN_KEEP_PER_HANDLE", "libcublas.so.13"),
    ],
)
def test_a_probe_gives_the_cost_per_cycle(gpu, name, fault, module):
    result = gpu.probe(name, "--cycles", 12, env={fault: 5720})
    (lost,) = rising(result)
    assert (lost["verdict"], lost["owner"], lost["module"]) == ("upstream", "nvidia", module)
    assert lost["growth"]["bytes_per_cycle"] == 5720
    assert "once, 5,720 B per cycle" in result.stderr


@pytest.mark.parametrize("flags", [[], ["-DMAPPED"]])
def test_the_cost_per_cycle_counts_mappings_and_what_a_lost_block_holds(gpu, build, flags):
    plugin = build("host/losing_plugin.c", "-shared", "-fPIC", *flags, name="liblosing.so")
    assert re.search(r"host +[\d,.]+ (B|KiB) once, 1 MiB per cycle", gpu.probe("load", plugin).stderr)


@NVRTC
def test_each_load_of_nvrtc_loses_an_emergency_pool(gpu):
    pool = gpu.probe("load", "libnvrtc.so.13", "--cycles", 10).one(
        known="libstdc++-emergency-pool", state="lost"
    )
    assert (pool["verdict"], pool["growth"]["trend"]) == ("upstream", "rising")
    assert pool["growth"]["bytes_per_cycle"] == 72_704


@needs_standin("it can be told to have no GPU")
def test_a_probe_that_cannot_run_gives_no_all_clear(gpu, culeak):
    result = culeak.command("probe", "context", env=gpu.environment({"STANDIN_NO_DEVICE": 1}))
    assert result.status != 0
    assert "no leaks" not in result.stderr
