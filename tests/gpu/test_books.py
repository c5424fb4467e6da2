"""How much of nvidia-smi's figure and of the resident size is left unexplained, on a real GPU."""

import pytest
from harness import CUDA
from test_cases import BUILT
from test_frameworks import PYTHON, SCRIPTS, TRAIN, needs

CASES = ["clean cublas", "clean graph", "growth unbounded", "kinds vmm", "kinds array"]


def assert_explained(result):
    assert result.status == 0, result.stderr
    memory = result.report["processes"][0]["memory"]
    assert memory["gpu"]["books"]["source"] == "requests", result.stderr
    for side, share in ("gpu", 0.01), ("host", 0.05):
        parts = memory[side]["books"]["parts"]
        whole = sum(part["bytes"] for part in parts)
        unexplained = sum(abs(part["bytes"]) for part in parts if part["part"] == "unexplained")
        print(f"{side}: {unexplained} of {whole} B unexplained")
        assert whole > 0 and unexplained <= share * whole, result.stderr
    assert memory["gpu"]["nvml_bytes"], "NVML must see the process, or nothing was compared"


@pytest.mark.parametrize("case", CASES)
def test_a_cuda_program(culeak, case):
    name, variant = case.split()
    assert_explained(culeak.run(BUILT / name, variant, env={"LD_LIBRARY_PATH": CUDA / "lib64", "LINGER": 1}))


def test_pytorch(culeak):
    needs("torch")
    assert_explained(culeak.run(PYTHON, TRAIN, "clean", timeout=300))


def test_jax(culeak):
    needs("jax")
    share = {"XLA_PYTHON_CLIENT_MEM_FRACTION": ".05"}
    assert_explained(culeak.run(PYTHON, SCRIPTS / "loop.py", "jax", "clean", env=share, timeout=300))
