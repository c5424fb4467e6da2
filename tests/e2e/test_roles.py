"""Which processes are the user's, and which only help."""

import shutil
import sys

import pytest


@pytest.fixture
def install(culeak, build):
    """Puts a program that loses 1,000 B in a conda prefix, and in the current folder."""
    (culeak.folder / "prefix/conda-meta").mkdir(parents=True)
    (culeak.folder / "prefix/bin").mkdir()
    for path in "prefix/bin/tool", "local":
        shutil.copy(build("host/leak.c"), culeak.folder / path)
    (culeak.folder / "tool.sh").write_text("prefix/bin/tool; true")
    (culeak.folder / "local.sh").write_text("./local; true")


@pytest.mark.usefixtures("install")
@pytest.mark.parametrize(
    ("command", "is_users"),
    [
        (["prefix/bin/tool"], True),
        (["env", "A=1", "prefix/bin/tool"], True),
        (["sh", "-c", "true && prefix/bin/tool;true"], True),
        (["sh", "local.sh"], True),
        (["sh", "tool.sh"], False),
    ],
    ids=["command", "after-env", "in-a-command-line", "built-locally", "unnamed"],
)
def test_only_an_installed_program_that_was_not_named_is_a_helper(culeak, command, is_users):
    result = culeak.run("--error-exitcode", 9, *command)
    assert result.one("forget_buffer", state="lost")["aside"] != is_users
    assert result.status == (9 if is_users else 0)
    assert is_users or "Set aside: " in result.stderr


@pytest.mark.parametrize(
    ("child", "is_gap"), [("'sleep', '5'", False), ("sys.executable, '-c', 'input()'", True)]
)
def test_a_killed_helper_is_a_note_and_a_killed_program_a_gap(culeak, child, is_gap):
    script = f"import subprocess as s, sys, time\np = s.Popen([{child}], stdin=s.PIPE)\n"
    script += "time.sleep(0.3)\np.kill()\np.wait()\n"
    (culeak.folder / "job.py").write_text(script)
    result = culeak.run(sys.executable, "job.py")
    notes = [note for process in result.report["processes"] for note in process["notes"]]
    assert any("was killed" in text for text in (result.gaps if is_gap else notes))
    assert bool(result.gaps) == is_gap
