"""The unpacked tarball, in a root folder that has nothing else but glibc 2.28."""

import json
import re
import shutil
import subprocess

import pytest
from harness import COMMAND, Result
from targets import OLD_GLIBC

pytestmark = pytest.mark.skipif(not OLD_GLIBC, reason="`make check-old-glibc` runs these")

TARBALL = COMMAND.parents[1]
IN_ROOT = ["unshare", "--map-root-user", "--mount", "sh", "-ec"]
ENTER = 'for own in proc dev; do mount --rbind /$own $own; done; exec unshare --root=. --wd=/tmp "$@"'


@pytest.fixture(scope="module")
def root(tmp_path_factory):
    folder = tmp_path_factory.mktemp("root")
    shutil.copytree(f"{OLD_GLIBC}/lib64", folder / "lib64", symlinks=True)
    shutil.copytree(TARBALL, folder / "opt/culeak")
    (folder / "lib").symlink_to("lib64")
    for name in ("proc", "dev", "tmp"):
        (folder / name).mkdir()
    # The programs name their loader by its path in the sysroot.
    (folder / OLD_GLIBC[1:]).parent.mkdir(parents=True, exist_ok=True)
    (folder / OLD_GLIBC[1:]).symlink_to("/")
    done = subprocess.run([*IN_ROOT, "mount --rbind /proc proc"], cwd=folder, capture_output=True, text=True)
    if done.returncode != 0:
        pytest.skip(f"needs user namespaces: {done.stderr.strip()}")
    return folder


@pytest.fixture
def in_root(root):
    def run(verb, *arguments):
        command = [*IN_ROOT, ENTER, "sh", "/opt/culeak/bin/culeak", verb, "--json=report.json", *arguments]
        env = {"PATH": "/usr/bin:/bin"}
        done = subprocess.run(command, cwd=root, env=env, capture_output=True, text=True, timeout=120)
        assert done.returncode == 0, done.stderr
        return Result(0, done.stdout, done.stderr, json.loads((root / "tmp/report.json").read_text()))

    return run


def test_a_leak_is_found_and_reported_again(root, in_root, build):
    shutil.copy(build("host/leak.c"), root / "tmp")
    assert (root / "lib64/libc.so.6").resolve().name == "libc-2.28.so"
    for result in (
        in_root("run", "-o", "leak.db", "./leak"),
        in_root("report", "--html=leak.html", "leak.db"),
    ):
        leak = result.one("forget_buffer", verdict="leak")
        assert (leak["bytes"], leak["stack"][0]["file"].endswith("leak.c"), result.gaps) == (1000, True, [])
    assert "forget_buffer" in (root / "tmp/leak.html").read_text()


def test_a_probe(in_root):
    in_root("probe", "load", "libm.so.6").assert_clean()


def test_nothing_asks_for_a_newer_glibc():
    binaries = [path for path in (COMMAND, *TARBALL.glob("lib/culeak/*")) if path.is_file()]
    versions = subprocess.check_output(["readelf", "--version-info", *binaries], text=True)
    assert max(map(int, re.findall(r"Name: GLIBC_2\.(\d+)", versions))) <= 28


def test_each_library_has_its_licence():
    libraries = {path.name for path in TARBALL.glob("lib/culeak/*.so.*")}
    licences = TARBALL / "share/doc/culeak/licenses"
    assert "libdw.so.1" in libraries
    assert {path.stem for path in licences.glob("*.copyright")} == libraries
    assert "LESSER GENERAL PUBLIC LICENSE" in (licences / "libdw.so.1.copyright").read_text()
