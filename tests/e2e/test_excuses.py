"""What is lost beneath a call of the user's is their leak, unless something that was seen excuses it."""

import shutil
import sys

import pytest
from harness import line_of


@pytest.fixture
def library(culeak, build):
    path = culeak.folder / "site-packages/libexcuses.so"
    path.parent.mkdir()
    shutil.copy(
        build("host/excuses_library.c", "-shared", "-fPIC", "-Wl,-soname,libexcuses.so", name=path.name), path
    )
    return path


@pytest.fixture
def run(culeak, build, library):
    stub = build("host/excuses_library.c", "-shared", "-fPIC", "-Wl,-soname,libexcuses.so", name=library.name)
    program = build("host/excuses.c", "-Wl,--no-as-needed", stub)
    return lambda case, **env: culeak.run(program, case, env={"LD_LIBRARY_PATH": library.parent, **env})


@pytest.mark.parametrize(
    ("case", "call"), [("plain", 'is_case("plain")'), ("first", "        library_work();")]
)
def test_a_loss_with_no_excuse_is_a_leak_at_the_users_line(run, case, call):
    result = run(case)
    lost = result.one(state="lost")
    assert (lost["verdict"], lost["module"], lost["release"]) == ("leak", "libexcuses.so", None)
    assert [entry["line"] for entry in result.entries] == [line_of("host/excuses.c", call)]
    assert "with free" not in result.stderr


@pytest.mark.parametrize(
    ("case", "env", "evidence"),
    [
        ("none", {"LOSE_IN_CONSTRUCTOR": 1}, "being loaded or set up"),
        ("once", {}, "runs only once"),
        ("exit", {}, "exit handler"),
        ("again", {}, "the same call went on running"),
    ],
)
def test_an_excuse_comes_with_its_evidence(run, case, env, evidence):
    result = run(case, **env)
    lost = result.one(state="lost")
    assert (lost["verdict"], lost["rule"], lost["entry"]) == ("upstream", "excused-loss", None)
    assert evidence in lost["evidence"][0]
    result.assert_clear()
    assert "640 B lost by libexcuses.so" in result.stderr


@pytest.mark.parametrize(
    ("caller", "times", "verdict"),
    [("site-packages", 1, "upstream"), ("site-packages", 3000, "leak"), (".", 1, "leak")],
)
def test_a_scripts_own_ctypes_call_is_its_code_and_a_packages_is_not(culeak, library, caller, times, verdict):
    (culeak.folder / caller / "thing.py").write_text(
        f"import ctypes\nlose = ctypes.CDLL({str(library)!r}).library_lose\ndef work(): lose()\n"
    )
    (culeak.folder / "job.py").write_text(
        f"import culeak, thing\nfor _ in range({times}):\n    thing.work()\n    culeak.mark()\n"
    )
    result = culeak.run(
        sys.executable, "job.py", env={"PYTHONPATH": "site-packages", "PYTHONMALLOC": "malloc"}
    )
    lost = result.one("library_lose", state="lost")
    assert lost["verdict"] == verdict
    assert [entry["line"] for entry in result.entries] == ([3] if verdict == "leak" else [])


def test_a_shared_ptr_cycle_is_called_one(culeak, build):
    result = culeak.run(build("host/cycles.cpp"), "pair")
    assert result.one(verdict="leak")["release"] is None
    assert "cycle of shared_ptr" in result.stderr and "delete" not in result.stderr
    frames = [line for line in result.stderr.splitlines() if "|" not in line]
    assert not [line for line in frames if "std::" in line or "new_allocator" in line]


def test_growth_that_no_stack_shows_is_found_in_the_sum_of_its_line(culeak, build):
    program = build("host/tree.c")
    culeak.run(program, "clean").assert_clear()
    (entry,) = culeak.run(program).entries
    assert (entry["verdict"], entry["line"]) == ("growing", line_of("host/tree.c", "calloc"))
    assert entry["bytes"] == pytest.approx(20000 * 256, rel=0.02)
    assert entry["growth"]["bytes_per_cycle"] == pytest.approx(256)
