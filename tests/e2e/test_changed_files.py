"""A module or source file that changed after its use gives no names or lines, rather than wrong ones."""

import os
import shutil
import signal
import subprocess
import sys
import time

import pytest
from harness import COMMAND, PROGRAMS, functions, line_of

SHARED = ["-shared", "-fPIC"]
BUILD_IDS = pytest.mark.parametrize("link", ["-Wl,--build-id", "-Wl,--build-id=none"])
SCRIPT = """import ctypes, sys
ctypes.CDLL(None).malloc(1005)
if len(sys.argv) > 1:
    open(__file__, "w").write("first\\nsecond\\n")
"""


def notes(result):
    return [note for process in result.report["processes"] for note in process["notes"]]


def plugin(build, site, link):
    return build("host/plugin.c", *SHARED, f"-DSITE={site}", link, name="libplugin.so")


@BUILD_IDS
def test_a_program_rebuilt_or_removed_during_the_run(culeak, build, link):
    def run_and(command):
        shutil.copy2(build("host/leak.c", link), culeak.folder / "app")
        shutil.copy2(build("host/leak.c", link, "-O0"), culeak.folder / "new")
        result = culeak.run("sh", "-c", f"./app; {command}")
        return result.one(verdict="leak", bytes=1000)["stack"][0], notes(result)

    site, said = run_and("true")
    assert (site["function"], site["line"], said) == (
        "forget_buffer",
        line_of("host/leak.c", "malloc(1000)"),
        [],
    )
    for command, words in ("mv new app", "has been rebuilt"), ("rm app", "is gone"):
        site, said = run_and(command)
        assert (site["module"], site["function"], site["file"], site["line"]) == ("app", None, None, None)
        assert any(f"{culeak.folder}/app {words}" in note for note in said)


@BUILD_IDS
def test_a_library_rebuilt_between_two_loads(culeak, build, link):
    shutil.copy2(plugin(build, "before", link), culeak.folder / "libplugin.so")
    shutil.copy(plugin(build, "afterwards", link), culeak.folder / "new.so")
    load = f"{build('host/loader.c')} unload {{}} plugin_leak {culeak.folder}/libplugin.so"
    result = culeak.run("sh", "-c", f"{load.format(2)}; mv new.so libplugin.so; {load.format(3)}")
    names = {
        f["count"]: functions(f["stack"])[0] for f in result.findings(verdict="leak", module="libplugin.so")
    }
    assert names == {2: "", 3: "afterwards"}


@BUILD_IDS
def test_a_checkpoint_that_is_named_after_a_rebuild(culeak, build, link):
    library = shutil.copy2(plugin(build, "before", link), culeak.folder / "libplugin.so")
    script = f"{build('host/loader.c')} keep 1 plugin_leak {library}; exec sleep 600"
    command = [COMMAND, "-o", "run.db", "sh", "-c", script]
    with subprocess.Popen(
        command, cwd=culeak.folder, env={**os.environ, "TMPDIR": str(culeak.folder)}, start_new_session=True
    ) as process:
        try:
            while "before" not in culeak.command("report", "run.db").stdout:
                assert process.poll() is None
                time.sleep(0.1)
        finally:
            os.killpg(process.pid, signal.SIGKILL)
    shutil.copy(plugin(build, "afterwards", link), library)
    result = culeak.reporting("report", "run.db")
    assert result.one(verdict="leak", module="libplugin.so")["stack"][0]["function"] is None
    assert any("libplugin.so has been rebuilt" in note for note in notes(result))


def test_a_debug_file_of_another_build(culeak, build):
    program = shutil.copy(build("host/leak.c"), culeak.folder)
    debug = culeak.folder / "leak.debug"
    subprocess.run(["objcopy", "--only-keep-debug", program, debug], check=True)
    subprocess.run(["objcopy", "--strip-all", f"--add-gnu-debuglink={debug}", program], check=True)
    subprocess.run(["objcopy", "--only-keep-debug", build("host/leak.c", "-O0"), debug], check=True)
    site = culeak.run(program).one(verdict="leak")["stack"][0]
    assert (site["function"], site["line"]) == (None, None)


def test_a_source_file_edited_since_the_build(culeak, build):
    shutil.copy(PROGRAMS / "host/host.h", culeak.folder)
    source = shutil.copy(PROGRAMS / "host/leak.c", culeak.folder / "leak.c")
    program = build(source)
    assert "| void *buffer = malloc(1000);" in culeak.run(program).stderr

    source.write_text("/* A new first line. */\n" + source.read_text())
    os.utime(source, (time.time(), program.stat().st_mtime + 1))
    result = culeak.run(program)
    assert f"leak.c:{line_of('host/leak.c', 'malloc(1000)')}" in result.stderr
    assert " | " not in result.stderr


def test_a_relative_name_is_not_looked_up_in_another_folder(culeak, build):
    (culeak.folder / "host").mkdir()
    (culeak.folder / "host/leak.c").write_text("another project's file\n" * 20)
    os.utime(culeak.folder / "host/leak.c", (0, 0))
    result = culeak.run(
        build("host/leak.c", f"-fdebug-prefix-map={os.getcwd()}=.", f"-fdebug-prefix-map={PROGRAMS}=.")
    )
    assert not os.path.isabs(result.one(verdict="leak")["stack"][0]["file"])
    assert " | " not in result.stderr


def test_a_script_edited_during_the_run(culeak):
    script = culeak.folder / "script.py"
    script.write_text(SCRIPT)
    settings = {"CULEAK_ALL_SCRIPT_FRAMES": 1}
    assert "| ctypes.CDLL(None).malloc(1005)" in culeak.run(sys.executable, script, env=settings).stderr
    edited = culeak.run(sys.executable, script, "edit", env=settings)
    assert "script.py:2" in edited.stderr and "| second" not in edited.stderr
