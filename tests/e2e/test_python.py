"""Python frames, the culeak module and its pytest plugin."""

import os
import shutil
import sys
import sysconfig
from pathlib import Path

import pytest
from harness import PROGRAMS, functions, line_of
from pythons import VERSIONS, find_python

pytest_plugins = ["standin_driver"]

SCRIPTS = PROGRAMS / "scripts"
QUIET = {"PYTHONDONTWRITEBYTECODE": "1"}


def script_frames(finding):
    return [(f["function"], f["line"]) for f in finding["stack"] if f["language"] == "python"]


def line(text):
    return line_of("scripts/frames.py", text)


@pytest.mark.parametrize("version", [*VERSIONS, "system"])
def test_frames(gpu, version):
    # Debian's own is linked statically and stripped, unlike pyenv's.
    python = shutil.which("python3", path=os.defpath) if version == "system" else find_python(version)
    result = gpu.run(
        Path(python or pytest.skip("there is no system Python")), SCRIPTS / "frames.py", env=QUIET
    )
    assert not result.gaps

    def leak(size):
        return result.one(kind="device", bytes=size, owner="program")

    assert script_frames(leak(101))[1] == ("größe_漢𐐀", line("allocate(101)"))
    assert script_frames(leak(102))[1:3] == [("generator", line("(102)")), ("main", line("sum("))]
    order = [name for name in functions(leak(103)["stack"]) if name in ("compare", "bsearch", "sort", "main")]
    assert order[:4] == ["compare", "bsearch", "sort", "main"]
    assert [name for name, _ in script_frames(leak(104))[:100]] == ["allocate"] + ["recurse"] * 99
    assert [script_frames(leak(110 + i))[1][1] for i in range(3)] == [1, 2, 3]
    assert script_frames(result.one("allocate_in_child", bytes=1005))[0][1] == line("malloc(1005)")


def test_an_unknown_version_is_a_gap(culeak):
    result = culeak.run(find_python("3.8"), "-c", "print('ran')")
    assert result.stdout == "ran\n"
    assert ["Python 3.8" in gap for gap in result.gaps] == [True]


@pytest.mark.parametrize(("size", "options"), [(10_000, []), (100, ["--all-script-frames"])])
def test_a_growing_list_is_reported_at_its_line(culeak, size, options):
    culeak.run(*options, sys.executable, SCRIPTS / "growth.py", "clean", size).assert_clean()
    result = culeak.run(*options, sys.executable, SCRIPTS / "growth.py", "keep", size)
    first = result.blamed[0]
    assert (first["verdict"], first["owner"], first["growth"]["cycle"]) == ("growing", "program", "request")
    assert first["growth"]["bytes_per_cycle"] == size + 1
    assert script_frames(first) == [("<module>", line_of("scripts/growth.py", "bytearray"))]
    assert "| item = bytearray" in result.stderr


def test_a_doubtful_rise_is_named_at_its_line(culeak, tmp_path):
    (script := tmp_path / "zigzag.py").write_text(
        "import culeak\n"
        "kept = [None] * 100\n"
        "for cycle in range(1, 13):\n"
        "    for i in range(100): kept[i] = bytearray(4000) if i < 2 * cycle + 4 * (cycle % 2) else None\n"
        "    culeak.mark()\n"
    )
    result = culeak.run(sys.executable, script)
    assert not result.blamed
    (entry,) = result.entries
    assert (entry["outcome"], entry["line"], entry["growth"]["doubtful"]) == ("doubt", 4, True)


def test_python_that_autograd_runs_on_its_thread_gets_the_line_of_backward(culeak):
    result = culeak.run(sys.executable, SCRIPTS / "backward_thread.py")
    assert [entry["line"] for entry in result.entries] == [
        line_of("scripts/backward_thread.py", "# The line")
    ]


def test_the_interpreters_own_state_is_not_blamed(culeak):
    culeak.run(sys.executable, "-c", "import asyncio, decimal, json, unittest").assert_clean()


def test_the_peak_of_a_framework_that_has_no_pool(gpu, tmp_path):
    (tmp_path / "site-packages").mkdir()
    shutil.copy(SCRIPTS / "device.py", tmp_path / "site-packages")
    (tmp_path / "peak.py").write_text(
        "import device, time\n"
        "lasting = device.allocate(1 << 20)\n"
        "passing = device.allocate(3 << 20)\n"
        "time.sleep(0.5)\n"
        "device.free(passing), device.free(lasting)\n"
    )
    result = gpu.run(Path(sys.executable), "peak.py", env={"PYTHONPATH": tmp_path / "site-packages"})
    assert result.report["processes"][0]["tensor_peak"]["bytes"] == 4 << 20
    assert "75% from peak.py:3 and 25% from peak.py:2" in result.stderr


def test_what_a_package_keeps_through_ctypes_is_its_own(gpu, tmp_path):
    (tmp_path / "site-packages").mkdir()
    shutil.copy(SCRIPTS / "device.py", tmp_path / "site-packages")
    code = "import culeak, device; device.allocate(7)\nfor _ in range(20): device.allocate(9); culeak.mark()"
    result = gpu.run(Path(sys.executable), "-c", code, env={"PYTHONPATH": tmp_path / "site-packages"})
    once = result.one(kind="device", bytes=7)
    assert (once["verdict"], once["owner"]) == ("held", "library")
    assert {(f["owner"], f["kind"]) for f in result.blamed} == {("program", "device")}, result.stderr


def test_another_sitecustomize_still_runs(culeak, tmp_path):
    (tmp_path / "sitecustomize.py").write_text("NAME = 'theirs'")
    code = "import culeak, sitecustomize; print(sitecustomize.NAME, culeak.is_running())"
    assert culeak.run(sys.executable, "-c", code, env={"PYTHONPATH": tmp_path}).stdout == "theirs True\n"


def test_the_module_does_nothing_outside_culeak(monkeypatch):
    monkeypatch.syspath_prepend(PROGRAMS.parents[1] / "src/python")
    module = __import__("culeak")
    module.mark("request")
    assert not module.is_running() and not module.snapshot()


def test_exit_handlers_are_not_later_work(culeak, tmp_path):
    (tmp_path / "loop.py").write_text("""import atexit, culeak, time
def linger():
    end = time.process_time() + 0.5
    while time.process_time() < end: pass
atexit.register(linger)
kept = []
for _ in range(40):
    kept.append(bytearray(50000))
    culeak.mark("step")
""")
    (kept,) = culeak.run(sys.executable, "loop.py").blamed
    assert (kept["verdict"], kept["growth"]["cycle"]) == ("growing", "step")


def test_a_brief_snapshot_has_the_same_totals_in_fewer_findings(culeak):
    code = "import culeak; assert culeak.snapshot('brief.db', brief=True) and culeak.snapshot('whole.db')"
    assert culeak.run(sys.executable, "-c", code).status == 0
    brief, whole = (culeak.reporting("report", "--all", name).report for name in ("brief.db", "whole.db"))
    assert len(brief["findings"]) < len(whole["findings"]) / 4
    reachable = [report["totals"]["host"]["reachable"]["bytes"] for report in (brief, whole)]
    assert reachable[0] == pytest.approx(reachable[1], rel=0.01)


def test_the_pytest_plugin(gpu, tmp_path):
    for name in ("device.py", "leaking_tests.py"):
        shutil.copy(SCRIPTS / name, tmp_path)
    result = gpu.run(Path(sys.executable), "-m", "pytest", "-p", "culeak", "-v", "leaking_tests.py", status=1)
    for outcome in ("clean PASSED", "device FAILED", "host FAILED", "excused PASSED"):
        assert f"test_{outcome}" in result.stdout
    assert "interior_pointer FAILED" in result.stdout and "pointer_goes PASSED" in result.stdout
    assert f"leaking_tests.py:{line_of('scripts/leaking_tests.py', 'cursor.value = libc')}" in result.stdout
    assert f"leaking_tests.py:{line_of('scripts/leaking_tests.py', 'allocate(4)')}" in result.stdout
    assert not result.gaps and "Warning" not in result.stdout


def test_the_pytest_plugin_is_not_misled_by_dead_objects(culeak, tmp_path):
    shutil.copy(SCRIPTS / "losing_tests.py", tmp_path)
    result = culeak.run(
        sys.executable, "-m", "pytest", "-p", "culeak", "-q", "-rN", "losing_tests.py", timeout=300
    )
    assert "15 failed in" in result.stdout and result.stdout.count("\n1 x host") == 15, result.stdout


ALLOCATORS = [*((version, "default") for version in VERSIONS), ("3.13", "mimalloc"), ("3.15", "mimalloc")]
DEBUG_ALLOCATORS = [("3.11", "debug"), ("3.14t", "debug")]


def blamed_with(culeak, version, allocator, script, *arguments):
    return culeak.run(
        find_python(version), SCRIPTS / script, *arguments, env={"PYTHONMALLOC": allocator}
    ).blamed


@pytest.mark.parametrize(("version", "allocator"), ALLOCATORS + DEBUG_ALLOCATORS)
def test_dead_objects_hold_nothing_and_the_live_ones_between_them_do(culeak, version, allocator):
    (leak,) = blamed_with(culeak, version, allocator, "loses_after_garbage.py")
    assert leak["count"] >= 180 and leak["bytes"] == 1000 * leak["count"]  # A few stale words remain.


def test_a_new_object_has_nothing_of_the_dead_one_in_its_place(culeak):
    script = (
        "import ctypes\n"
        "dead = [b'x' * (14 + n % 2) for n in range(5000)]; del dead[::2]\n"
        "new = [b'y' * (2 + n % 2) for n in range(2000)]\n"
        "print({ctypes.string_at(id(one) + 40, 8) for one in new} == {bytes(8)})"
    )
    assert culeak.run(sys.executable, "-c", script).stdout == "True\n"


@pytest.mark.parametrize(("version", "allocator"), ALLOCATORS + DEBUG_ALLOCATORS)
def test_a_live_int_holds_the_block_whose_address_it_is(culeak, version, allocator):
    (leak,) = blamed_with(culeak, version, allocator, "addresses_in_ints.py")
    assert leak["count"] >= 80 and leak["bytes"] == 1000 * leak["count"]


@pytest.mark.parametrize(("version", "allocator"), ALLOCATORS)
@pytest.mark.parametrize("case", ["in_a_fork", "behind_a_stray_word"])
def test_one_lost_block_is_found(culeak, version, allocator, case):
    (leak,) = blamed_with(culeak, version, allocator, "loses_one.py", case)
    assert (leak["verdict"], leak["bytes"]) == ("leak", 1 << 20)


def test_a_huge_object_is_read_whole(culeak):
    assert not blamed_with(culeak, "3.14t", "default", "keeps_in_huge_object.py")


def test_an_allocator_that_python_ignores_changes_nothing(culeak):
    script = SCRIPTS / "addresses_in_ints.py"
    (leak,) = culeak.run(find_python("3.15"), "-E", script, env={"PYTHONMALLOC": "mimalloc"}).blamed
    assert leak["bytes"] == 1000 * leak["count"]


def test_a_program_named_python_may_unload_it(culeak, build):
    library = Path(sysconfig.get_config_var("LIBDIR"), sysconfig.get_config_var("INSTSONAME"))
    if ".so" not in library.name or not library.exists():
        pytest.skip("this Python has no shared library")
    assert culeak.run(build("scripts/unloads_python.c", name="python-probe"), library).status == 0


TRACING = """\
import ctypes, os, culeak
def traced(step):
    os.putenv(f"SMALL{step}", "x" * 8192), [keep(ctypes.py_object(bytes(300))) for _ in range(100)]
keep = ctypes.pythonapi.Py_IncRef
for step in range(60):
    os.putenv(f"LARGE{step}", "x" * 100_000), traced(step)
    culeak.mark("step")
"""


def test_a_little_beneath_a_growing_line_joins_its_entry(culeak):
    (culeak.folder / "tracing.py").write_text(TRACING)
    # The objects are about 16 random samples, and now and then those show no rise.
    runs = (culeak.run("--", sys.executable, "tracing.py") for _ in range(5))
    result = next(run for run in runs if run.findings(kind="object", rule="their-small-growth"))
    (entry,) = result.entries
    kinds = {f["kind"] for f in result.findings() if f["entry"] == entry["id"]}
    assert kinds == {"host", "object"}, result.stderr
