"""A write that fails or is interrupted leaves the earlier file as it was, and nothing beside it."""

import os
import resource
import shutil
import signal
import subprocess

import pytest
from harness import COMMAND, TESTS, Culeak

OLD = b"an earlier file\n"
FORMATS = ["text", "json", "html", "sarif", "junit", "pprof", "issue"]


@pytest.fixture(scope="module")
def program(build):
    return build("host/leak.c")


@pytest.fixture(scope="module")
def writers(tmp_path_factory, program):
    """Every way to write a file, as the arguments that write `out`."""
    folder = tmp_path_factory.mktemp("inputs")
    Culeak(folder).run("-o", "run.db", program)
    capture = folder / "run.db"
    return {
        **{name: ["report", "--format", name, "-o", "out", capture] for name in FORMATS},
        "--json": ["report", "--json", "out", capture],
        "--html": ["report", "--html", "out", capture],
        "rules": ["report", "--write-suppressions", "out", capture],
        "diff": ["diff", "-o", "out", capture, capture],
        "explain": ["explain", "-o", "out", TESTS / "logs/lsan-cublas-handle.log"],
        "capture": ["run", "-o", "out", program],
    }


@pytest.fixture
def out(culeak):
    path = culeak.folder / "out"
    path.write_bytes(OLD)
    return path


@pytest.fixture
def faults(build):
    library = build("host/write_faults.c", "-shared", "-fPIC")
    sanitizer = f"{os.environ.get('ASAN_OPTIONS', '')}:verify_asan_link_order=0"
    return lambda **settings: {
        "LD_PRELOAD": library,
        "ASAN_OPTIONS": sanitizer,
        **{f"FAULT_{name.upper()}": value for name, value in settings.items()},
    }


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def test_sigkill_before_the_file_is_in_place(culeak, writers, out, faults):
    try:
        os.close(os.open(culeak.folder, os.O_TMPFILE | os.O_RDWR))
    except OSError:
        pytest.skip("this file system has no files without names")
    for name, arguments in writers.items():
        result = culeak.command(*arguments, env=faults(signal=9, at="link"))
        assert (result.status, contents(culeak.folder)) == (-9, {"out": OLD}), name


def test_sigkill_on_a_file_system_like_nfs(culeak, writers, out, faults):
    result = culeak.command(*writers["json"], env=faults(signal=9, at="rename", refuse="tmpfile"))
    assert (result.status, out.read_bytes()) == (-9, OLD)
    (partial,) = culeak.folder.glob(".culeak.*")
    assert culeak.command("report", ".").stderr.startswith("culeak: . holds no capture"), partial


@pytest.mark.parametrize("refuse", ["", "tmpfile", "link"])
@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP], ids=lambda n: n.name)
def test_a_signal_waits_while_the_file_has_a_passing_name(culeak, writers, out, faults, refuse, number):
    result = culeak.command(
        *writers["json"],
        env=faults(signal=int(number), at="rename", refuse=refuse),
        preexec_fn=lambda: signal.signal(number, signal.SIG_DFL),
    )
    whole = culeak.command("report", "--format", "json", writers["json"][-1]).stdout.encode()
    assert (result.status, contents(culeak.folder)) == (-number, {"out": whole})


def test_a_failed_rename(culeak, writers, out, faults):
    for name in "html", "capture":
        result = culeak.command(*writers[name], env=faults(refuse="rename"))
        assert (result.status, contents(culeak.folder)) == (125, {"out": OLD})
        assert "out: Disk quota exceeded" in result.stderr


@pytest.mark.parametrize("refuse", ["", "tmpfile"])
def test_a_limit_on_the_size_of_files(culeak, writers, out, faults, refuse):
    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (10, resource.RLIM_INFINITY))

    for name, arguments in writers.items():
        if name == "capture":
            # The limit is put on the command alone, since the program's ledger needs more.
            arguments = [*arguments[:-1], "sh", "-c", "prlimit --pid $PPID --fsize=4096"]
        options = {} if name == "capture" else {"preexec_fn": limit}
        result = culeak.command(*arguments, env=faults(refuse=refuse), **options)
        assert (result.status, contents(culeak.folder)) == (125, {"out": OLD}), name
        assert "cannot write out: File too large" in result.stderr


def test_a_full_disk(culeak, writers):
    if subprocess.run(["unshare", "-rm", "mount", "-t", "tmpfs", "none", culeak.folder]).returncode != 0:
        pytest.skip("a small file system can't be mounted without user namespaces")
    script = """mount -t tmpfs -o size=128k none "$0" && cd "$0" && echo old > out || exit
        cat /dev/zero > filler 2> /dev/null; "$@" > /dev/null; echo $? $(ls -A) $(cat out)"""
    for name, arguments in writers.items():
        command = ["unshare", "-rm", "sh", "-c", script, culeak.folder, COMMAND, *arguments]
        done = subprocess.run(command, capture_output=True, text=True)
        assert done.stdout == "125 filler out old\n", name
        assert "cannot write out: No space left on device" in done.stderr


def test_a_full_device(culeak, writers):
    result = culeak.command("report", "-o", "/dev/full", writers["text"][-1])
    assert (result.status, result.stderr) == (
        125,
        "culeak: cannot write /dev/full: No space left on device\n",
    )


def test_a_file_keeps_its_mode_and_its_link(culeak, writers, out):
    target = out.rename(culeak.folder / "private")
    target.chmod(0o600)
    out.symlink_to(target)
    for name in "text", "capture":
        target.write_bytes(OLD)
        assert culeak.command(*writers[name]).status == 0
        assert (out.is_symlink(), target.stat().st_mode & 0o777) == (True, 0o600)
        assert target.read_bytes() != OLD


def test_a_probe_that_cannot_run_leaves_the_earlier_capture(culeak, out):
    assert culeak.command("probe", "-o", "out", "load", "./no-such-library.so").status == 125
    assert contents(culeak.folder) == {"out": OLD}


@pytest.mark.parametrize(
    "arguments",
    [
        "run -o runs/a.db --json runs/../runs/a.db ./leak",
        "run -o new.%p --html ./new.%p ./leak",
        "run -o leak ./leak",
        "run --baseline runs --json runs/a.db ./leak",
        "report --html runs/a.db runs",
        "report --write-suppressions runs/a.db runs",
        "diff -o runs/a.db runs runs",
    ],
)
def test_an_output_never_replaces_an_input_or_another_output(culeak, writers, program, arguments):
    (culeak.folder / "runs").mkdir()
    files = [
        shutil.copy(program, culeak.folder / "leak"),
        shutil.copy(writers["text"][-1], culeak.folder / "runs/a.db"),
    ]
    before = [path.read_bytes() for path in files]
    result = culeak.command(*arguments.split())
    assert (result.status, [path.read_bytes() for path in files]) == (125, before)
    assert "would overwrite" in result.stderr
