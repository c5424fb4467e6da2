"""Packages that `pip install --target` put in a folder of any name, even beside the user's own files."""

import shutil
import sys

import pytest
from harness import list_as_package

STORE = """\
latest = None

def keep(owner):
    global latest
    latest = owner.blocks
    latest.append(bytearray(100_000))
"""
JOB = """\
import culeak, store, types

def main(model):
    for _ in range(40):
        store.keep(model)
        culeak.mark()

model = types.SimpleNamespace(blocks=[])
main(model)
"""


def run_job(culeak, folder, *options, is_listed=True):
    (culeak.folder / folder / "store").mkdir(parents=True)
    (culeak.folder / folder / "store/__init__.py").write_text(STORE)
    list_as_package(culeak.folder / folder, "store-1.0", "store/__init__.py" if is_listed else "other.py")
    (culeak.folder / "job.py").write_text(JOB)
    settings = {"PYTHONPATH": folder, "CULEAK_RAISE_IN_LOOKS": 1}
    (entry,) = culeak.run(*options, sys.executable, "job.py", env=settings).entries
    return entry["file"].rpartition("/")[2], entry["line"], entry["holder"]["path"]


@pytest.mark.parametrize("folder", ["site-packages", "libs", "odd [name], too", "."])
def test_the_line_and_the_variable_are_the_users(culeak, folder):
    assert run_job(culeak, folder) == ("job.py", 5, "model.blocks[*]")


def test_a_file_that_no_package_lists_is_the_users(culeak):
    assert run_job(culeak, "libs", is_listed=False) == ("__init__.py", 6, "store.latest[*]")


def test_own_claims_a_listed_file(culeak):
    assert run_job(culeak, "libs", "--own", "store")[:2] == ("__init__.py", 6)


@pytest.mark.parametrize("folder", ["site-packages", "libs"])
def test_a_library_of_nvidias_has_its_packages_version(culeak, build, folder):
    name = "nvidia/cu13/lib/libcufft.so.12"
    library = culeak.folder / folder / name
    library.parent.mkdir(parents=True)
    shutil.copy(build("host/plugin.c", "-shared", "-fPIC", name="libplugin.so"), library)
    list_as_package(culeak.folder / folder, "nvidia_cufft-12.1.0.31", name)
    list_as_package(culeak.folder / folder, "nvidia_cublas-13.2.0.9", "nvidia/cu13/lib/libcublas.so.13")
    result = culeak.run("--all", build("host/loader.c"), "keep", 1, "plugin_leak", library)
    assert "libcufft.so.12 (12.1.0.31)" in result.stderr
