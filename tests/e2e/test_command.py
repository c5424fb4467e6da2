"""The command line: what passes through, where captures go, exit statuses and bad input."""

import os
import shutil
import signal
import socket
import subprocess

import pytest

NOBODY = 65534


@pytest.fixture
def leak(build):
    return build("host/leak.c")


def test_streams_pass_through(culeak):
    result = culeak.run("sh", "-c", "cat; echo to-stderr >&2", input="one\ntwo\n")
    assert (result.status, result.stdout) == (0, "one\ntwo\n")
    assert result.stderr.startswith("to-stderr\n")


@pytest.mark.parametrize("lead", [[], ["--"], ["run"], ["run", "--"]], ids=" ".join)
def test_arguments_after_the_program_are_its_own(culeak, lead):
    result = culeak.command(*lead, "printf", "[%s]", "--json", "", "two words", "-o", "--")
    assert (result.status, result.stdout) == (0, "[--json][][two words][-o][--]")


def test_environment_and_folder_pass_through(culeak):
    result = culeak.run("sh", "-c", 'echo "$GREETING"; pwd -P', env={"GREETING": "a b=c"})
    assert result.stdout.splitlines() == ["a b=c", str(culeak.folder.resolve())]


def ignore_and_block_some():
    signal.signal(signal.SIGHUP, signal.SIG_IGN)
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGUSR1])


@pytest.mark.parametrize("prepare", [None, ignore_and_block_some])
def test_program_sees_the_same_signals_and_descriptors(culeak, build, prepare):
    program = build("host/surroundings.c")
    native = subprocess.run([program], input="", capture_output=True, text=True, preexec_fn=prepare)
    assert culeak.run(program, input="", preexec_fn=prepare).stdout == native.stdout


@pytest.mark.parametrize("status", [0, 1, 125, 255])
def test_status_is_the_programs(culeak, leak, status):
    result = culeak.run(leak, status)
    (process,) = result.report["processes"]
    assert result.status == status
    assert result.report["schema"] == 1
    assert process["command"] == [str(leak), str(status)]
    assert (process["end"], process["status"], process["signal"]) == ("exit", status, None)
    assert (process["rank"], process["uses_cuda"], process["out_of_memory"]) == (None, False, None)
    assert result.one(verdict="leak")["pids"] == [process["pid"]]


@pytest.mark.parametrize(
    ("source", "arguments", "fail_on", "status"),
    [
        ("leak", ["3"], None, 42),
        ("leak", ["3", "clean"], None, 3),
        ("leak", ["3"], "misuse,gap", 3),
        ("leak", ["3"], "growing,leak", 42),
        ("growth", ["kept", 100, "mark"], None, 42),
        ("growth", ["kept", 100, "mark"], "leak,misuse,gap", 0),
        ("growth", ["zigzag", 12, "mark"], None, 0),
        ("growth", ["zigzag", 12, "mark"], "doubt", 42),
        ("growth", ["cache", 100, "mark"], "doubt", 0),
        ("endings", ["kill", "clean"], None, 42),
        ("endings", ["kill", "clean"], "leak", 137),
    ],
)
def test_error_exitcode(culeak, build, source, arguments, fail_on, status):
    options = ["--error-exitcode", 42, *(["--fail-on", fail_on] if fail_on else [])]
    assert culeak.run(*options, build(f"host/{source}.c"), *arguments).status == status


@pytest.mark.parametrize(
    ("options", "name"),
    [
        ([], "culeak.leak.{pid}.db"),
        (["-o", "plain.db"], "plain.db"),
        (["-o", "%p.%h.db"], "{pid}.{host}.db"),
        (["-o", "rank%r.db"], "rank7.db"),
        (["-o", "%q{JOB}.db"], "nightly.db"),
        (["--no-capture"], None),
    ],
)
def test_capture_name(culeak, leak, options, name):
    result = culeak.run(*options, leak, env={"JOB": "nightly", "OMPI_COMM_WORLD_RANK": 7})
    (process,) = result.report["processes"]
    assert process["rank"] == 7
    captures = [name.format(pid=process["pid"], host=socket.gethostname())] if name else []
    assert sorted(os.listdir(culeak.folder)) == sorted([*captures, "report.json"])
    assert all(capture in result.stderr for capture in captures)
    assert result.one(verdict="leak")["bytes"] == 1000


def assert_refused(result, status, word):
    assert result.status == status, result.stderr
    assert word in result.stderr
    assert "no leaks" not in result.stdout + result.stderr


@pytest.mark.parametrize(
    ("options", "word"),
    [
        (["--frobnicate"], "--frobnicate"),
        (["--format", "yaml"], "yaml"),
        (["--fail-on", "leak,typo"], "typo"),
        (["--error-exitcode", "many"], "many"),
        (["--error-exitcode", "256"], "256"),
        (["-o", "missing/run.db"], "missing/run.db"),
        (["--json", "missing/run.json"], "missing/run.json"),
    ],
)
def test_bad_option_is_refused_before_the_program_runs(culeak, options, word):
    assert_refused(culeak.command(*options, "touch", "ran"), 125, word)
    assert os.listdir(culeak.folder) == []


@pytest.mark.parametrize(
    ("arguments", "status", "word"),
    [
        ([], 125, "culeak"),
        (["run"], 125, "culeak"),
        (["-o"], 125, "-o"),
        (["no-such-program"], 127, "no-such-program"),
        (["./no-such-program"], 127, "no-such-program"),
        (["./notes.txt"], 126, "notes.txt"),
        (["report"], 125, "culeak"),
        (["report", "missing.db"], 125, "missing.db"),
        (["report", "notes.txt"], 125, "notes.txt"),
        (["report", "empty.db"], 125, "empty.db"),
        (["report", "folder"], 125, "folder"),
        (["diff", "notes.txt"], 125, "culeak"),
        (["snapshot", "twelve"], 125, "twelve"),
        (["snapshot", "99999999"], 125, "99999999"),
        (["top", "99999999"], 125, "99999999"),
        (["probe", "teleport"], 125, "teleport"),
        (["probe", "load"], 125, "culeak"),
        (["probe", "load", "libmissing.so"], 125, "libmissing.so"),
        (["probe", "load", "libm.so.6", "--cycles", "some"], 125, "some"),
    ],
    ids=lambda value: " ".join(value) if isinstance(value, list) else "",
)
def test_bad_input(culeak, arguments, status, word):
    (culeak.folder / "notes.txt").write_text("Not a program, and not a capture.\n" * 10)
    (culeak.folder / "empty.db").touch()
    (culeak.folder / "folder").mkdir()
    assert_refused(culeak.command(*arguments), status, word)


def test_static_program_is_refused(culeak, build):
    assert_refused(culeak.command(build("host/leak.c", "-static")), 125, "static")


def test_setuid_program_is_refused(culeak, leak):
    if os.geteuid() != 0 or os.statvfs(culeak.folder).f_flag & os.ST_NOSUID:
        pytest.skip("making another user's setuid program needs root, and a mount that allows it")
    program = shutil.copy(leak, culeak.folder / "program")
    os.chown(program, NOBODY, NOBODY)
    program.chmod(0o4755)
    assert_refused(culeak.command(program), 125, "setuid")


@pytest.mark.parametrize("option", ["--help", "--version"])
def test_help_and_version(culeak, option):
    result = culeak.command(option)
    assert (result.status, result.stderr) == (0, "")
    assert "culeak" in result.stdout
