"""Drivers of CUDA 11, 12 and 13, and one that is newer than culeak."""

import functools
import re
import shutil
import subprocess

import pytest
from harness import functions
from standin_driver import LIBRARY_FLAGS, MIB, SOURCES, blame, left_open
from surroundings import only_the_agent
from test_gpu_kinds import KINDS, describe

pytest_plugins = ["standin_driver"]

NEWEST = 13050
FUTURE = 14000
ROW = re.compile(r"^(CALL|BOTH|INTEROP)\((\w+), (\w*), (\d+),", re.MULTILINE)

# The first release that can run each case of kinds.c. The rest need at most 11.0.
FIRST_RELEASES = {
    11020: "async_memory async_per_thread memory_of_destroyed_pool memory_of_default_pool memory_pool",
    11030: "user_object",
    11040: "exec_with_flags context_v3",
    12000: "library_from_data library_from_file exec_with_parameters",
    12040: "notification",
    12050: "context_v4",
    12090: "log_callback",
}


def exports_after(version):
    rows = ROW.findall((SOURCES / "include/cuda_calls.def").read_text())
    return [
        name + suffix + twin
        for macro, name, suffix, first in rows
        for twin in (("", "_ptsz") if macro == "BOTH" else ("",))
        if int(first) > version
    ]


@pytest.fixture(scope="module")
def link_driver(tmp_path_factory):
    """Gives a folder with a driver that lacks some exports."""
    objects = tmp_path_factory.mktemp("driver")
    flags = [*LIBRARY_FLAGS, "-D_GNU_SOURCE", "-pthread", f"-I{SOURCES}/include"]
    subprocess.run(["cc", *flags, "-c", *SOURCES.glob("driver/*.c")], cwd=objects, check=True)

    @functools.cache
    def link(*hidden):
        folder = tmp_path_factory.mktemp("driver")
        (folder / "map").write_text(f"{{ local: {'; '.join(hidden or ['_end'])}; }};")
        naming = "-Wl,-soname,libcuda.so.1,-z,nodelete,--version-script=map"
        command = ["cc", *flags, *objects.glob("*.o"), naming, "-o", "libcuda.so.1", "-ldl"]
        subprocess.run(command, cwd=folder, check=True)
        return folder

    return link


@pytest.fixture
def driver(link_driver, gpu):
    """Gives the environment that selects a release of the driver."""

    def select(version, hidden=(), **settings):
        folder = link_driver(*exports_after(version), *hidden)
        path = f"{folder}:{gpu.environment()['LD_LIBRARY_PATH']}"
        return {"LD_LIBRARY_PATH": path, "STANDIN_VERSION": version, **settings}

    return select


@pytest.mark.parametrize(
    ("version", "route"),
    [(11000, "DLSYM"), (11080, "OLD_LOOKUP"), (12020, "LOOKUP"), (13000, "LOOKUP"), (FUTURE, "LOOKUP")],
)
def test_every_kind_that_a_driver_has(gpu, driver, version, route):
    absent = " ".join(cases for first, cases in FIRST_RELEASES.items() if first > version).split()
    expected = {case: kind for case, kind in KINDS.items() if case not in absent}
    result = gpu.twins(gpu.build("kinds", f"-DROUTE_{route}", libraries=()), *expected, env=driver(version))
    assert {functions(leak["stack"])[0]: describe(leak) for leak in left_open(result)} == expected
    assert not result.gaps


@pytest.mark.parametrize(
    ("asked", "version"), [(11030, 11030), (11080, 11080), (11080, 13000), (12080, 12080), (13000, FUTURE)]
)
def test_lookups_at_the_toolkits_version(gpu, driver, asked, version):
    cases = ("memory", "per_thread_memory", "context_on_second_device")
    result = gpu.twins("releases", *cases, env=driver(version, ASK=asked))
    found = {
        functions(leak["stack"])[0]: (leak["kind"], leak["bytes"], leak["device"]) for leak in result.blamed
    }
    assert found == dict(
        zip(cases, [("device", 1000, 0), ("device", 2000, 0), ("context", 0, 1)], strict=True)
    )
    assert not result.gaps


def test_a_lookup_that_gives_no_export_is_known_by_its_version(gpu, driver):
    env = driver(12080, hidden=("cuMemAlloc_v2", "cuCtxCreate_v4"), ASK=12080)
    assert blame(gpu.twins("releases", "memory", env=env)) == [("leak", "device", "lost", 1000, 1)]
    assert gpu.run("releases", "context_on_second_device", env=env).one(verdict="leak")["device"] == 1


@pytest.mark.parametrize("asked", [0, 11080])
def test_a_call_that_the_driver_lacks_stays_absent(gpu, driver, asked):
    gpu.run("releases", "absent_call", env=driver(11080, ASK=asked)).assert_clean()


@pytest.mark.parametrize("probe", ["init", "context", "reset"])
def test_probes_on_the_oldest_driver(gpu, driver, probe):
    gpu.probe(probe, env=driver(11000)).assert_clean()


@pytest.mark.parametrize("route", ["LINKED", "DLSYM", "LOOKUP"])
def test_the_calls_of_the_newest_release(gpu, driver, route):
    expected = {
        "recapture": ("graph", 0, 0),
        "graph_after_failed_recapture": ("graph", 0, 0),
        "node": ("device", MIB, 0),
        "node_in_domain": ("device", MIB, 1),
        "pool_in_domain": ("device", MIB, 1),
        "physical_in_domain": ("vmm", 2 * MIB, 1),
        "coredump_start": ("callback", 0, 0),
        "coredump_end": ("callback", 0, 0),
    }
    program = gpu.build("newest_calls", f"-DROUTE_{route}")
    env = driver(NEWEST)
    for case, leak in expected.items():
        result = gpu.twins(program, case, env=env)
        found = [(f["kind"], f["bytes"], f["device"], f["count"]) for f in result.blamed]
        assert (case, found, result.gaps) == (case, [(*leak, 1)], [])


@pytest.fixture(params=["libcuda.so.1", "libcuda_loader.so"])
def forwarder(request, gpu, tmp_path):
    """The environment of WSL2, where a container has the forwarding library under another name."""
    real = shutil.copy(gpu.standins / "libcuda.so.1", tmp_path / "libcuda.so.1.1")
    flags = [*LIBRARY_FLAGS, f"-I{SOURCES}/include", f'-DDRIVER="{real}"', "-Wl,-soname,libcuda.so.1"]
    source = SOURCES / "libraries/forwarder.c"
    subprocess.run(["cc", *flags, source, "-o", tmp_path / request.param, "-ldl"], check=True)
    if request.param == "libcuda.so.1":
        return {"LD_LIBRARY_PATH": tmp_path, "STANDIN_NO_REQUESTS": 1}
    return {"LD_PRELOAD": tmp_path / request.param, "STANDIN_NO_REQUESTS": 1}


@only_the_agent
@pytest.mark.parametrize("route", ["LINKED", "DLSYM", "LOOKUP"])
def test_every_kind_through_a_library_that_only_forwards(gpu, forwarder, route):
    result = gpu.twins(gpu.build("kinds", f"-DROUTE_{route}"), *KINDS, env=forwarder)
    assert {functions(leak["stack"])[0]: describe(leak) for leak in left_open(result)} == KINDS
    assert not result.gaps


@only_the_agent
def test_static_cudart_through_a_library_that_only_forwards(gpu, forwarder):
    program = gpu.build("runtime_user", SOURCES / "libraries/cudart.c", "-s")
    result = gpu.twins(program, "memory", env=forwarder)
    assert [(leak["bytes"], leak["release"]) for leak in result.blamed] == [(MIB, "cudaFree")]


def assert_gap(result, call):
    assert [call in gap for gap in result.gaps] == [True], result.stderr
    assert not result.blamed and "no leaks" not in result.stderr


@pytest.mark.parametrize("asked", [0, FUTURE], ids=["dlsym", "lookup"])
@pytest.mark.parametrize(
    ("case", "call"),
    [
        ("newer_version", "cuMemAlloc_v3"),
        ("newer_lookup", "cuGetProcAddress_v3"),
        ("new_creation", "cuMemAllocNear"),
    ],
)
def test_using_an_unknown_call_is_a_gap(gpu, driver, case, call, asked):
    assert_gap(gpu.run("releases", case, env=driver(FUTURE, ASK=asked)), call)


def test_linking_to_an_unknown_call_is_a_gap(gpu, driver):
    program = gpu.build("releases", "-DLINK_FUTURE")
    assert_gap(gpu.run(program, "newer_version", env=driver(FUTURE)), "cuMemAlloc_v3")


@pytest.mark.parametrize("asked", [0, FUTURE], ids=["dlsym", "lookup"])
def test_a_newer_driver_alone_is_no_gap(gpu, driver, asked):
    gpu.run("releases", "nothing_created", env=driver(FUTURE, ASK=asked)).assert_clean()
