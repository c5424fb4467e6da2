"""A pytest plugin whose `gpu` fixture runs tests/programs/gpu under culeak. PYTEST_DONT_REWRITE

The programs run on the stand-in driver of tests/standin, or on the machine's own if CULEAK_REAL_DRIVER=1.
"""

import os
import signal
import subprocess
import sys
from contextlib import contextmanager

import pytest
from harness import COMMAND, CUDA, TESTS

SOURCES = TESTS / "standin"
REAL_DRIVER = os.environ.get("CULEAK_REAL_DRIVER") == "1"
MIB = 1 << 20
CONTEXT_BYTES = 518 * MIB  # What the stand-in requests for one.
EXIT_UNSUPPORTED = 77

LIBRARIES = {
    "libcuda.so.1": "driver/*.c",
    "libcublas.so.13": "libraries/cublas.c",
    "libcufft.so.12": "libraries/cufft.c",
    "libnvidia-ml.so.1": "libraries/nvml.c",
}
# Stripped and without frame pointers like the real ones. -Bsymbolic keeps a preloaded hook out of their
# own calls and out of what cuGetProcAddress returns.
LIBRARY_FLAGS = [
    "-O1",
    "-s",
    "-fomit-frame-pointer",
    "-fPIC",
    "-shared",
    "-fvisibility=hidden",
    "-Wl,-Bsymbolic,-z,defs",
]
WARNINGS = ["-Wall", "-Wextra", "-Wno-unused-parameter"]


def needs_standin(reason):
    return pytest.mark.skipif(REAL_DRIVER, reason=f"needs the stand-in driver: {reason}")


def needs_toolkit(*files):
    missing = [name for name in files if not (CUDA / name).exists()]
    return pytest.mark.skipif(bool(missing), reason=f"the CUDA toolkit in {CUDA} lacks {', '.join(missing)}")


def build_standins(folder):
    common = ["cc", *LIBRARY_FLAGS, *WARNINGS, "-D_GNU_SOURCE", "-pthread", f"-I{SOURCES}/include"]
    for name, pattern in LIBRARIES.items():
        sources = sorted(SOURCES.glob(pattern))
        subprocess.run(
            [*common, *sources, f"-Wl,-soname,{name},-z,nodelete", "-o", folder / name, "-ldl"], check=True
        )
    return folder


def blame(result):
    """(verdict, kind, state, bytes, count) of each finding that is held against the program, sorted."""
    return sorted((f["verdict"], f["kind"], f["state"], f["bytes"], f["count"]) for f in result.blamed)


def left_open(result):
    """What is held against the program, and the small-integer handles that are only in doubt."""
    return result.blamed + result.findings(rule="untraced-handle")


def amount(parts, kind):
    """The (bytes, count) of one kind among findings or a finding's `includes`."""
    matching = [part for part in parts if part["kind"] == kind]
    return sum(part["bytes"] for part in matching), sum(part["count"] for part in matching)


def leaked(result, kind):
    """The (bytes, count) of one kind that leaked, whether listed alone or folded into another finding."""
    leaks = result.findings(verdict="leak")
    return amount(leaks + [part for leak in leaks for part in leak["includes"]], kind)


class Gpu:
    def __init__(self, standins, build, culeak):
        self.standins = standins
        self.builder = build
        self.culeak = culeak

    def build(self, name, *flags, libraries=("libcuda.so.1",), output=None):
        """Compiles programs/gpu/NAME.c. The stand-ins also serve as link stubs for the real libraries."""
        stubs = [self.standins / library for library in libraries]
        return self.builder(f"gpu/{name}.c", *WARNINGS, f"-I{SOURCES}/include", *flags, *stubs, name=output)

    def environment(self, settings=None):
        """Selects the driver. tests/standin/include/faults.h lists the stand-in's settings."""
        folders = [os.environ.get("LD_LIBRARY_PATH"), CUDA / "lib64"]
        if not REAL_DRIVER:
            folders.insert(0, self.standins)
        return {"LD_LIBRARY_PATH": ":".join(str(folder) for folder in folders if folder), **(settings or {})}

    def _executable(self, program):
        return self.build(program) if isinstance(program, str) else program

    def run(self, program, *arguments, options=(), env=None, status=0):
        """Runs a program, given by name or as built, and checks that it ended as it should."""
        command = [self._executable(program), *arguments]
        if command[0].suffix == ".py":
            command.insert(0, sys.executable)
        result = self.culeak.run(*options, "--", *command, env=self.environment(env))
        if REAL_DRIVER and result.status == EXIT_UNSUPPORTED:
            pytest.skip(f"this GPU doesn't support it: {result.stderr.splitlines()[0]}")
        assert result.status == status, f"status {result.status}:\n{result.stderr}"
        return result

    def twins(self, program, *cases, **options):
        """Checks that the clean twin is clean, and gives the result of the faulty one."""
        self.run(program, "clean", *cases, **options).assert_clean()
        return self.run(program, *cases, **options)

    def probe(self, *arguments, env=None):
        result = self.culeak.reporting("probe", *arguments, env=self.environment(env))
        assert result.status == 0, result.stderr
        return result

    @contextmanager
    def running(self, program, *cases, options=()):
        """Starts culeak in a process group of its own, and kills what is left of it afterwards."""
        with subprocess.Popen(
            [COMMAND, "run", *options, "--", self._executable(program), *cases],
            cwd=self.culeak.folder,
            env={**os.environ, **self.environment()},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
            start_new_session=True,
        ) as process:
            try:
                yield process
            finally:
                if process.poll() is None:
                    os.killpg(process.pid, signal.SIGKILL)


@pytest.fixture(scope="session")
def standins(tmp_path_factory):
    """The folder that holds the stand-in libraries."""
    return build_standins(tmp_path_factory.mktemp("standins"))


@pytest.fixture
def gpu(standins, build, culeak):
    return Gpu(standins, build, culeak)
