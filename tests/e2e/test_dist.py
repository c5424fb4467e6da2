"""The tarball of `make dist`."""

import json
import os
import re
import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest
from harness import COMMAND, ROOT, Result

GLIBC = re.compile(r"lib(c|m|dl|pthread|rt|util)\.so|.*ld-linux")
NOBODY = 65534


def libraries(path):
    """Where the loader finds each library that is not glibc's."""
    found = re.findall(r"(\S+) => (\S+)", subprocess.check_output(["ldd", path], text=True))
    return {name: Path(place).resolve() for name, place in found if not GLIBC.match(name)}


@pytest.fixture(scope="module")
def unpacked():
    if any("san.so" in name for name in libraries(COMMAND)):
        pytest.skip("a sanitized build is not distributed")
    # Unlike pytest's own folders, this one can be opened to another user.
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name).resolve()
        folder.chmod(0o755)
        tarball = subprocess.check_output([ROOT / "scripts/dist", COMMAND.parent.parent, folder], text=True)
        subprocess.run(["tar", "-xf", tarball.strip(), "--strip-components=1"], cwd=folder, check=True)
        yield folder


def test_only_glibc_comes_from_the_system(unpacked):
    needed = libraries(unpacked / "bin/culeak")
    assert {place.parent for place in needed.values()} == {unpacked / "lib/culeak"}
    assert libraries(unpacked / "lib/culeak/libculeak-agent.so") == {}
    if shutil.which("dpkg-query"):
        assert all((unpacked / f"share/doc/culeak/licenses/{name}.copyright").exists() for name in needed)


def test_runs_without_root_through_a_link(unpacked, build):
    work = unpacked / "work"
    work.mkdir()
    work.chmod(0o777)
    (work / "culeak").symlink_to(unpacked / "bin/culeak")
    shutil.copy(build("host/leak.c"), work)
    user = {"user": NOBODY, "group": NOBODY, "extra_groups": []} if os.geteuid() == 0 else {}
    command = ["./culeak", "--json", "report.json", "./leak"]
    done = subprocess.run(command, cwd=work, env={}, capture_output=True, text=True, timeout=120, **user)
    assert done.returncode == 0, done.stderr
    result = Result(0, done.stdout, done.stderr, json.loads((work / "report.json").read_text()))
    assert result.one("forget_buffer", verdict="leak")["bytes"] == 1000
