"""The stand-in itself, without culeak: its declarations, and its agreement with the test programs."""

import os
import re
import subprocess

import pytest
from harness import CUDA, PROGRAMS
from standin_driver import SOURCES, needs_standin, needs_toolkit

pytest_plugins = ["standin_driver"]

INCLUDES = [f"-I{SOURCES}/include", "-isystem", CUDA / "include"]


@needs_toolkit("include/cudaTypedefs.h")
def test_calls_match_the_toolkits():
    subprocess.run(["cc", "-fsyntax-only", *INCLUDES, SOURCES / "abi/signatures.c"], check=True)


@needs_toolkit("include/cuda.h")
def test_layouts_and_constants_match_the_toolkits(build):
    names = re.findall(r"^ +(CU\w+) = ", (SOURCES / "include/cuda_types.h").read_text(), re.MULTILINE)
    flags = [*INCLUDES, "-DCONSTANTS=" + ";".join(f"VALUE({name})" for name in names)]
    ours, real = (
        subprocess.check_output([build(SOURCES / "abi/layout.c", *flags, *more)], text=True)
        for more in ([], ["-DREAL_HEADER"])
    )
    assert ours == real


@needs_standin("some cases are valid only there")
@pytest.mark.parametrize("program", ["kinds", "hooks", "contexts", "counted", "graphs", "misuse"])
def test_every_case_and_twin_runs_alone(gpu, tmp_path, program):
    executable, env = gpu.build(program), {**os.environ, **gpu.environment()}
    for case in re.findall(r"CASE\((\w+)\)", (PROGRAMS / f"gpu/{program}.c").read_text()):
        for arguments in ([case], ["clean", case]):
            subprocess.run([executable, *arguments], cwd=tmp_path, env=env, check=True, capture_output=True)
