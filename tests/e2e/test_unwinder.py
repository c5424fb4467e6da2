"""The agent's unwinder against backtrace(), at every malloc of real programs."""

import os
import re
import subprocess

import pytest
from harness import COMMAND, CUDA, ROOT
from surroundings import long_test

CHECKED_AGENT = COMMAND.parents[1] / "tests/unit/libculeak-agent.checked.so"
TORCH_PYTHON = os.environ.get("CULEAK_TORCH_PYTHON")

pytestmark = pytest.mark.skipif(
    not CHECKED_AGENT.exists() or "sanitize" in COMMAND.parts,
    reason="needs the plain build's checking agent; the command plays no part",
)


@pytest.fixture
def compare(tmp_path):
    def run(*command, **env):
        env = {**os.environ, **env, "LD_PRELOAD": str(CHECKED_AGENT), "CULEAK_LEDGERS": str(tmp_path)}
        done = subprocess.run(command, env=env, capture_output=True, text=True, timeout=300, check=True)
        lines = re.findall(r"checked (\d+) wrong (\d+) longer (\d+) deepest (\d+)", done.stderr)
        counts = dict(zip(("checked", "wrong", "longer", "deepest"), map(int, lines[-1]), strict=True))
        assert [line[1] for line in lines] == ["0"] * len(lines), lines
        return counts

    return run


@pytest.mark.parametrize(("seed", "optimisation"), [(1, "-O0"), (2, "-O2"), (3, "-O2")])
def test_seeded_awkward_frames(compare, build, seed, optimisation):
    plugin = build("host/allocating_plugin.c", "-shared", "-fPIC")
    counts = compare(build("host/stack_shapes.c", optimisation), str(seed), plugin)
    assert counts["checked"] > 50_000 and counts["deepest"] > 80


def test_a_long_function(compare, build):
    assert compare(build("host/long_function.c", "-O2"), "1")["checked"] > 4000


def test_python(compare):
    counts = compare("/usr/bin/python3", ROOT / "bench/pyjson.py", "1", PYTHONMALLOC="malloc")
    assert counts["checked"] > 100_000


@pytest.mark.skipif(not (CUDA / "lib64/libnvrtc.so").exists(), reason="needs the CUDA toolkit")
def test_nvrtc(compare, build):
    flags = (f"-I{CUDA}/include", f"-L{CUDA}/lib64", f"-Wl,-rpath,{CUDA}/lib64", "-lnvrtc")
    assert compare(build(ROOT / "bench/nvrtc.c", *flags), "1")["checked"] > 100_000


@long_test
@pytest.mark.skipif(not TORCH_PYTHON, reason="set CULEAK_TORCH_PYTHON to a Python that has PyTorch")
def test_pytorch(compare):
    counts = compare(TORCH_PYTHON, "-c", "import torch; torch.optim.SGD([torch.ones(1)], lr=1)")
    assert counts["checked"] > 500_000 and counts["deepest"] > 100
