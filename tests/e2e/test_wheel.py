"""The wheel, in a fresh virtual environment outside the checkout."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
from harness import ROOT
from targets import OLD_GLIBC

# The wheel packs the build that that target has just made, so nothing is compiled again.
pytestmark = pytest.mark.skipif(not OLD_GLIBC, reason="`make check-old-glibc` runs this")

GROWING = """import culeak
print(culeak.is_running())
history = []
for step in range(40):
    history.append(bytearray(1 << 20))
    culeak.mark("step")
"""
TESTS = """import ctypes
def test_clean(): pass
def test_leaking():
    for _ in range(50): ctypes.CDLL(None).malloc(1000)
"""


def test_it_works_from_a_fresh_environment(tmp_path):
    """One test, since workers would otherwise build in the same folder at once."""
    pip = [sys.executable, "-m", "pip", "-q", "--disable-pip-version-check"]
    subprocess.run([*pip, "wheel", "--no-deps", "--no-build-isolation", "-w", tmp_path, ROOT], check=True)
    (wheel,) = tmp_path.glob("*.whl")
    assert re.fullmatch(rf"culeak-[\d.]+-py3-none-manylinux_2_28_{os.uname().machine}.whl", wheel.name)

    prefix = tmp_path / "environment"
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", prefix], check=True)
    pip += ["--python", prefix / "bin/python"]
    subprocess.run([*pip, "install", "--no-index", wheel], check=True)

    def run(*command, **variables):
        environment = {"PATH": f"{prefix}/bin:/usr/bin:/bin", **variables}
        return subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True)

    (tmp_path / "train.py").write_text(GROWING)
    assert run("python", "train.py").stdout == "False\n"
    for command in ["culeak"], ["python", "-m", "culeak"]:
        done = run(*command, "--error-exitcode=9", "python", "train.py")
        assert (done.returncode, done.stdout) == (9, "True\n"), done.stderr
        assert "GROWING 1" in done.stderr and "train.py:5" in done.stderr
    (tmp_path / "inside.py").write_text(f"import culeak; culeak.start()\n{GROWING}print(culeak.report())")
    done = run("python", "inside.py")
    assert "GROWING 1" in done.stdout and "Held by history[*]" in done.stdout, done.stdout + done.stderr
    ignored = ["grep", "SigIgn", "/proc/self/status"]
    assert run("python", "-m", "culeak", *ignored).stdout == run(*ignored).stdout
    assert run("culeak", "probe", "load", "libm.so.6").returncode == 0

    (tmp_path / "test_it.py").write_text(TESTS)
    command = ["culeak", "python", "-m", "pytest", "-p", "culeak", "-v", "test_it.py"]
    quiet = {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1", "PYTHONDONTWRITEBYTECODE": "1"}
    done = run(*command, PYTHONPATH=str(Path(pytest.__file__).parents[1]), **quiet)
    assert "test_clean PASSED" in done.stdout and "culeak: this test leaked" in done.stdout, done.stdout

    subprocess.run([*pip, "uninstall", "-y", "culeak"], check=True)
    files = [str(path.relative_to(prefix)) for path in prefix.rglob("*") if path.is_file()]
    assert not [name for name in files if "culeak" in name]
