"""The pools of XLA, ONNX Runtime and RMM, by stand-ins that have their names and layouts."""

import pytest
from standin_driver import MIB

pytest_plugins = ["standin_driver"]


def run(gpu, name, flags, *arguments):
    driver = gpu.standins / "libcuda.so.1"
    library = gpu.builder(
        "scripts/arenas.cpp", "-shared", "-fPIC", "-O0", *flags, driver, name=f"site-packages/{name}"
    )
    return gpu.run(gpu.builder("scripts/arenas.cpp", "-DUSER", flags[0], library, driver), *arguments)


@pytest.mark.parametrize(
    ("name", "flags", "title"),
    [
        ("xla_cuda_plugin.so", ["-DXLA"], "XLA's pool"),
        ("libonnxruntime.so.1", ["-DONNX", "-s"], "ONNX Runtime's arena"),
        ("librmm.so", ["-DRMM"], "RMM's pool"),
    ],
)
def test_its_pieces_are_seen(gpu, name, flags, title):
    clean = run(gpu, name, flags, "clean")
    clean.assert_clear()
    assert f"{title} on GPU 0: 0 B in use + 4 MiB idle" in clean.stderr and "hides its" not in clean.stderr
    result = run(gpu, name, flags)
    (pieces,) = result.blamed
    assert (pieces["kind"], pieces["call"], pieces["bytes"], pieces["growth"]["bytes_per_cycle"]) == (
        "tensor",
        title,
        30 * MIB,
        MIB,
    )
    assert f"{title} on GPU 0: 30 MiB in use + 2 MiB idle" in result.stderr


def test_one_that_cannot_be_seen_into_is_a_doubt_when_it_grows(gpu):
    flags = ["-DONNX", "-DOLD"]
    run(gpu, "libonnxruntime.so.1", flags, "clean").assert_clear()
    result = run(gpu, "libonnxruntime.so.1", flags)
    assert (result.report["outcome"], result.one(rule="hidden-pool")["bytes"]) == ("doubt", 32 * MIB)
    assert "the pool of ONNX Runtime" in result.stderr
