"""PyTorch, CuPy, JAX and Numba on a real GPU. CULEAK_TORCH_PYTHON names the interpreter that has them."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
from harness import line_of
from standin_driver import MIB, amount

SCRIPTS = Path(__file__).resolve().parent / "frameworks"
TRAIN = SCRIPTS.parent / "cases/train.py"
PYTHON = os.environ.get("CULEAK_TORCH_PYTHON", sys.executable)


def needs(package):
    check = f"import importlib.util, sys; sys.exit(not importlib.util.find_spec('{package}'))"
    if subprocess.run([PYTHON, "-c", check], check=False).returncode != 0:
        pytest.skip(f"{PYTHON} has no {package}; set CULEAK_TORCH_PYTHON")


def run(culeak, *command, env=None):
    result = culeak.run(*command, env=env, timeout=300)
    assert result.status == 0, result.stderr
    return result


def only_finding(result, script):
    """Checks that the only entry is 4 MiB per cycle at the script's append. It may have handles too."""
    assert len(result.entries) == 1, result.stderr
    findings = [finding for finding in result.blamed if finding["bytes"] and not finding["aside"]]
    assert [finding["growth"]["bytes_per_cycle"] for finding in findings] == [4 * MIB], result.stderr
    lines = [frame["line"] for frame in findings[0]["stack"] if frame["file"] == str(script)]
    assert lines[0] == line_of(script, "history.append")
    assert result.entries[0]["holder"]["path"].startswith("history[*]"), result.stderr
    return findings[0]


def peak_line(result):
    return next(
        (line for line in result.stderr.splitlines() if line.startswith("Highest peak")), result.stderr
    )


@pytest.mark.parametrize("setting", ["expandable_segments:True", "backend:cudaMallocAsync"])
def test_pytorchs_other_allocators(culeak, setting):
    needs("torch")
    result = run(culeak, PYTHON, TRAIN, "history", env={"PYTORCH_CUDA_ALLOC_CONF": setting})
    assert only_finding(result, TRAIN)["growth"]["cycle"] == "step"
    assert "held by history[*]" in peak_line(result)


@pytest.mark.parametrize(
    ("variant", "setting"),
    [("graph", ""), ("loader", ""), ("profiler", ""), ("compile", "expandable_segments:True")],
)
def test_the_totals_are_pytorchs_own(culeak, variant, setting):
    needs("torch")
    result = run(culeak, PYTHON, SCRIPTS / "totals.py", variant, env={"PYTORCH_CUDA_ALLOC_CONF": setting})
    result.assert_clean()
    totals = json.loads(result.stdout)
    snapshot = culeak.reporting("report", "snapshot.db")
    findings = [finding for finding in snapshot.report["findings"] if finding["state"] != "released"]
    tensors = snapshot.report["totals"]["tensor"]
    assert sum(column["bytes"] for column in tensors.values()) == totals["allocated"], tensors
    assert amount(findings, "tensor")[0] == totals["allocated"]
    pools = [finding["pool"] for finding in findings if finding["pool"]]
    assert sum(pool["in_use_bytes"] for pool in pools) == totals["allocated"]
    assert sum(pool["in_use_bytes"] + pool["idle_bytes"] for pool in pools) == totals["reserved"]
    assert variant != "profiler" or (totals["profiled_bytes"] > 0 and totals["profiled_kernels"] > 0)


@pytest.mark.parametrize(
    ("package", "options"), [("cupy", []), ("cupy", ["--no-pooling"]), ("jax", []), ("jax", ["--no-pooling"])]
)
def test_arrays(culeak, package, options):
    needs(package)
    run(culeak, *options, PYTHON, SCRIPTS / "loop.py", package, "clean").assert_clean()
    only_finding(run(culeak, *options, PYTHON, SCRIPTS / "loop.py", package, "history"), SCRIPTS / "loop.py")


def test_rmm(culeak):
    needs("rmm")
    script = SCRIPTS / "rmm_loop.py"
    run(culeak, PYTHON, script, "clean").assert_clear()
    result = run(culeak, PYTHON, script, "history")
    (entry,) = result.entries
    assert (entry["line"], entry["holder"]["path"]) == (line_of(script, "history.append"), "history[*]"), (
        result.stderr
    )
    assert entry["bytes"] == pytest.approx(400 * MIB, rel=0.05) and "RMM's pool" in result.stderr
    assert "scratch" not in peak_line(result)


def test_numba(culeak):
    needs("numba")
    script = SCRIPTS / "numba_loop.py"
    run(culeak, PYTHON, script, "clean").assert_clean()
    result = run(culeak, PYTHON, script, "history")
    only_finding(result, script)
    assert "held by history[*]" in peak_line(result)


@pytest.mark.parametrize(("name", "library"), [("cudnn", "libcudnn.so.9"), ("nccl", "libnccl.so.2")])
def test_handles_of_the_libraries_that_come_with_pytorch(culeak, name, library):
    needs(f"nvidia.{name}")
    script = SCRIPTS / "handles.py"
    run(culeak, PYTHON, script, name, library, "clean").assert_clean()
    (leak,) = run(culeak, PYTHON, script, name, library, "leak").blamed
    assert (leak["verdict"], leak["kind"], leak["count"]) == ("leak", name, 1)
    assert any(part["bytes"] for part in leak["includes"])


def test_arrays_in_the_pool_that_jax_takes_at_its_start(culeak):
    needs("jax")
    script = SCRIPTS / "loop.py"
    share = {"XLA_PYTHON_CLIENT_PREALLOCATE": "true", "XLA_PYTHON_CLIENT_MEM_FRACTION": ".05"}
    assert (
        only_finding(run(culeak, PYTHON, script, "jax", "history", env=share), script)["call"] == "XLA's pool"
    )


@pytest.mark.parametrize("language", ["native", "python"])
def test_tensors_that_backward_makes_get_the_line_that_called_it(culeak, language):
    needs("torch")
    script = SCRIPTS / "gradients.py"
    result = run(culeak, PYTHON, script, language)
    (entry,) = result.entries
    assert entry["holder"]["path"].startswith("history[*]"), result.stderr
    frames = result.one(verdict="growing", kind="tensor")["stack"]
    assert [frame["line"] for frame in frames if frame["file"] == str(script)] == [
        line_of(script, ".backward()")
    ]


@pytest.mark.parametrize("variant", ["clean", "history"])
def test_torchrun(culeak, variant):
    needs("torch")
    torchrun = [PYTHON, "-m", "torch.distributed.run", "--nproc-per-node", 2, "--rdzv-backend", "c10d"]
    torchrun += ["--rdzv-endpoint", "127.0.0.1:0", "--local-addr", "127.0.0.1"]
    result = run(culeak, *torchrun, SCRIPTS / "ranks.py", variant)
    if variant == "clean":
        result.assert_clean()
    else:
        assert only_finding(result, SCRIPTS / "ranks.py")["ranks"] == [1]
