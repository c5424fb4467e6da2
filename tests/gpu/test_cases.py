"""Real CUDA programs with known answers, on a real GPU.

Build them with `make -C tests/gpu/cases BUILD=$PWD/build/cases`, which needs nvcc but no GPU, and may be
done on another machine. CULEAK_CASES names another folder, and CULEAK_TORCH_PYTHON an interpreter that has
PyTorch. The driver-API tests run on the real driver too:

    CULEAK_REAL_DRIVER=1 pytest tests/gpu tests/e2e/test_gpu_*.py
"""

import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from harness import CUDA, ROOT, functions, line_of
from standin_driver import MIB, amount, blame

SOURCES = Path(__file__).resolve().parent / "cases"
BUILT = Path(os.environ.get("CULEAK_CASES", ROOT / "build/cases")).resolve()
TORCH_PYTHON = os.environ.get("CULEAK_TORCH_PYTHON", sys.executable)
POOL = "libstdc++-emergency-pool"


@pytest.fixture
def run(culeak):
    def run_case(name, *arguments, status=0):
        assert (BUILT / name).exists(), f"{BUILT / name} is not built"
        # The toolkit may lie elsewhere than on the machine that built the cases.
        folders = [os.environ.get("LD_LIBRARY_PATH"), str(CUDA / "lib64")]
        result = culeak.run(
            BUILT / name, *arguments, env={"LD_LIBRARY_PATH": ":".join(filter(None, folders))}
        )
        assert result.status == status, result.stderr
        return result

    return run_case


@pytest.fixture(scope="module")
def torch_python():
    check = "import importlib.util, sys; sys.exit(not importlib.util.find_spec('torch'))"
    if subprocess.run([TORCH_PYTHON, "-c", check], check=False).returncode != 0:
        pytest.skip(f"{TORCH_PYTHON} has no PyTorch; set CULEAK_TORCH_PYTHON")
    return TORCH_PYTHON


def rising(result):
    """On a busy machine, the driver's start-up takes long enough to be seen as a rise, and is called that."""
    return [
        finding
        for finding in result.findings()
        if finding["growth"]["trend"] == "rising"
        and (finding["owner"], finding["verdict"]) != ("nvidia", "held")
    ]


def forgotten_buffer(result):
    buffer = result.one("forget_buffer", kind="device")
    assert (buffer["bytes"], buffer["owner"], buffer["call"]) == (1000, "program", "cudaMalloc")
    assert functions(buffer["stack"])[0] == "forget_buffer"
    assert buffer["stack"][0]["line"] == line_of(SOURCES / "endings.cu", "cudaMalloc(")
    assert "forget_buffer" in result.stderr
    return buffer


@pytest.mark.parametrize(("ending", "state"), [("return", "lost"), ("reset", "reclaimed"), ("_exit", "lost")])
def test_normal_endings(run, ending, state):
    result = run("endings", ending)
    assert blame(result) == [("leak", "device", state, 1000, 1)], result.stderr
    forgotten_buffer(result)
    assert not result.gaps


@pytest.mark.parametrize(
    ("ending", "number"),
    [("abort", signal.SIGABRT), ("segv", signal.SIGSEGV), ("term", signal.SIGTERM), ("kill", signal.SIGKILL)],
)
def test_fatal_endings(run, ending, number):
    result = run("endings", ending, status=128 + number)
    assert (forgotten_buffer(result)["state"] == "unscanned") == (ending == "kill")
    (process,) = result.report["processes"]
    assert (process["end"], process["signal"]) == ("signal", number)


@pytest.mark.parametrize(
    ("case", "kind", "size"),
    [
        ("host", "host", 1000),
        ("pinned", "pinned", 1000),
        ("managed", "managed", 1000),
        ("async", "device", 1000),
        ("array", "array", 16384),
        ("vmm", "vmm", 2 * MIB),
        *((kind, kind, 0) for kind in ("stream", "event", "context", "graph", "cublas")),
    ],
)
def test_kinds(run, case, kind, size):
    result = run("kinds", case)
    assert blame(result) == [("leak", kind, "lost", size, 1)], result.stderr
    assert not result.gaps
    leak = result.one("leak_one", verdict="leak", owner="program")
    if case == "graph":
        assert amount(leak["includes"], "host")[0] > 0
        assert not result.findings("leak_one", kind="host", state="lost"), result.stderr
    if case == "cublas":
        assert amount(leak["includes"], "device")[0] == 67_240_960


def test_a_cufft_plan_in_a_local_is_in_doubt(run):
    plan = run("kinds", "cufft").one("leak_one", rule="untraced-handle")
    assert (plan["kind"], amount(plan["includes"], "device")[0]) == ("cufft", 8 * MIB)


@pytest.mark.parametrize("mistake", ["address-of", "truncated", "interior", "wrong-call"])
def test_misuse_that_leaves_a_leak(run, mistake):
    result = run("misuse", mistake)
    leak, misuse = result.one(verdict="leak"), result.one(verdict="misuse")["misuse"]
    assert (leak["kind"], leak["bytes"]) == ("pinned" if mistake == "wrong-call" else "device", 1000)
    assert (misuse["mistake"], misuse["leak"]) == (mistake, leak["id"])
    assert misuse["allocation_stack"] == leak["stack"]
    assert len(result.blamed) == 2


def test_misuse_twice(run):
    (finding,) = run("misuse", "twice").blamed
    misuse = finding["misuse"]
    assert (finding["verdict"], misuse["mistake"], misuse["leak"]) == ("misuse", "twice", None)
    stacks = misuse["allocation_stack"], misuse["first_release_stack"], finding["stack"]
    lines = [stack[functions(stack).index("main")]["line"] for stack in stacks]
    allocated, freed = (
        line_of(SOURCES / "misuse.cu", f"CHECK({call}(") for call in ("cudaMalloc", "cudaFree")
    )
    assert lines == [allocated, freed, freed + 1]


def test_growth_unbounded(run):
    result = run("growth", "unbounded")
    assert blame(result) == [("growing", "device", "released", 200 * MIB, 200)], result.stderr
    growth = result.one("serve_request", verdict="growing")["growth"]
    assert (growth["trend"], growth["cycle"], growth["bytes_per_cycle"]) == ("rising", "request", MIB)


def test_growth_bounded(run):
    result = run("growth", "bounded")
    result.assert_clean()
    assert result.one("serve_request", kind="device")["growth"]["trend"] == "bounded"


@pytest.mark.parametrize(
    "case", ["first-call", "cublas", "reset", "reset-loop", "context-loop", "destructor", "graph"]
)
def test_clean(run, case):
    result = run("clean", case)
    result.assert_clean()
    assert not rising(result), result.stderr
    lines = result.stderr.splitlines()
    assert lines[0].startswith("culeak: no leaks in ")
    assert len(lines) <= 10, result.stderr
    for library in {"first-call": ["libcuda.so"], "cublas": ["libcuda.so", "libcublas"]}.get(case, []):
        assert any(library in finding["module"] for finding in result.findings(known="nvidia-startup-state"))
        assert library in result.stderr
    if case == "first-call":
        assert sum("libcuda.so" in line for line in lines) == 1, result.stderr


def test_one_load_of_nvrtc(run):
    result = run("load_library", "libnvrtc.so.13")
    result.assert_clean()
    pool = result.one("main", known=POOL, state="lost")
    assert (pool["verdict"], pool["bytes"]) == ("harmless", 72_704)
    assert pool["module"].startswith("libnvrtc.so")


def test_ten_loads_of_nvrtc(run):
    result = run("load_library", "libnvrtc.so.13", 10)
    result.assert_clean()
    pool = result.one(known=POOL, state="lost")
    assert (pool["verdict"], pool["bytes"]) == ("upstream", 727_040)
    assert (pool["growth"]["trend"], pool["growth"]["bytes_per_cycle"]) == ("rising", 72_704)
    assert "load" in pool["explanation"]


def train(culeak, python, variant):
    result = culeak.run(python, SOURCES / "train.py", variant, timeout=300)
    assert result.status == 0 and "ms/step" in result.stdout, result.stderr
    return result


def test_training_clean(culeak, torch_python):
    result = train(culeak, torch_python, "clean")
    result.assert_clean()
    assert any("c10" in finding["module"] for finding in result.findings(kind="device", verdict="held"))


def test_training_that_keeps_its_history(culeak, torch_python):
    result = train(culeak, torch_python, "history")
    tensors = result.one(verdict="growing", kind="tensor")
    assert tensors["growth"]["bytes_per_cycle"] == 4 * MIB
    lines = [frame["line"] for frame in tensors["stack"] if (frame["file"] or "").endswith("train.py")]
    assert lines[0] == line_of(SOURCES / "train.py", "clone()")
    assert result.blamed == [tensors], result.stderr
