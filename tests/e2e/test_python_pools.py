"""Tensors in a framework's pool, with stand-ins for PyTorch's allocator and for CuPy."""

import sys
from pathlib import Path

import pytest
from harness import PROGRAMS, line_of
from profiles import pprof
from pythons import torch_python
from standin_driver import MIB, amount, blame

pytest_plugins = ["standin_driver"]

SCRIPTS = PROGRAMS / "scripts"
ENVIRONMENT = {"PYTHONPATH": SCRIPTS / "site-packages", "PYTHONDONTWRITEBYTECODE": "1"}


@pytest.fixture
def allocator(gpu, build):
    c10 = build("scripts/c10.c", "-shared", "-fPIC", name="site-packages/libc10.so")
    flags = ["-shared", "-fPIC", "-DALLOCATOR", c10, gpu.standins / "libcuda.so.1"]
    return build("scripts/c10.c", *flags, name="site-packages/libc10_cuda.so")


def loop(gpu, framework, variant, *options):
    # The stand-in for CuPy reaches the driver through device.py, which is no installed package.
    script = SCRIPTS / "pools.py"
    return gpu.run(Path(sys.executable), script, framework, variant, options=options, env=ENVIRONMENT)


def lines_in(finding, name):
    return [frame["line"] for frame in finding["stack"] if (frame["file"] or "").endswith(name)]


@pytest.mark.parametrize("framework", ["torch", "cupy"])
def test_kept_tensors_are_the_only_finding(gpu, allocator, framework):
    framework = allocator if framework == "torch" else framework
    loop(gpu, framework, "clean").assert_clean()
    result = loop(gpu, framework, "history")
    assert [entry[:2] for entry in blame(result)] == [("growing", "tensor")], result.stderr
    (tensors,) = result.blamed
    assert (tensors["owner"], tensors["growth"]["bytes_per_cycle"]) == ("program", MIB)
    assert lines_in(tensors, "pools.py")[-1] == line_of("scripts/pools.py", "history.append")
    assert "libffi" not in str(tensors["stack"]) and "_frameworks" not in str(tensors["stack"])


def test_no_byte_is_counted_twice(gpu, allocator):
    reserved, reports = map(int, loop(gpu, allocator, "history").stdout.split())
    assert reports == 1 + 30 * 5, "the profiler must still hear of every block"
    snapshot = gpu.culeak.reporting("report", "snapshot.db")
    assert amount(snapshot.report["findings"], "tensor") == (31 * MIB, 31)
    cache = snapshot.one(kind="device", verdict="held")
    assert cache["pool"] == {"in_use_bytes": 31 * MIB, "idle_bytes": reserved - 31 * MIB}
    totals = snapshot.report["totals"]
    assert totals["device"]["reachable"]["bytes"] + totals["tensor"]["reachable"]["bytes"] == reserved
    assert "PyTorch's cache on GPU 0: 31 MiB in use + 2 MiB idle" in snapshot.stdout


def test_a_profile_has_the_whole_pool(gpu, allocator):
    reserved = int(loop(gpu, allocator, "history").stdout.split()[0])
    gpu.culeak.command("report", "--format", "pprof", "-o", "pool.pb.gz", "snapshot.db")
    table = pprof(gpu.culeak.folder / "pool.pb.gz", "-top", "-unit=B", "-sample_index=gpu_space")
    assert f"of {reserved}B total" in table


def test_no_pooling(gpu):
    result = loop(gpu, "cupy", "history", "--no-pooling")
    assert [entry[:2] for entry in blame(result)] == [("growing", "device")], result.stderr
    code = "import os; print(os.environ['XLA_PYTHON_CLIENT_ALLOCATOR'])"
    assert gpu.culeak.run("--no-pooling", sys.executable, "-c", code).stdout == "platform\n"


def test_training_steps_are_cycles(culeak):
    result = culeak.run(torch_python(), SCRIPTS / "steps.py", "history", timeout=300)
    (kept,) = result.blamed
    assert (kept["growth"]["cycle"], kept["growth"]["bytes_per_cycle"]) == ("step", 64 << 10)
    assert lines_in(kept, "steps.py") == [line_of("scripts/steps.py", "clone()")]
