"""When the machine fails culeak, the program carries on and the report has a gap."""

import os
import stat
import subprocess
from pathlib import Path

import pytest
from harness import COMMAND
from surroundings import long_test, need_to_work, only_the_agent, refusing, wait_until

FEW, MANY = 20, 30000


@pytest.fixture
def worker(build):
    return build("host/worker.c")


@pytest.fixture
def scratch(tmp_path, monkeypatch):
    """The temporary folder, which every test must leave empty."""
    folder = tmp_path / "scratch"
    folder.mkdir()
    monkeypatch.setenv("TMPDIR", str(folder))
    yield folder
    assert list(folder.iterdir()) == []


def limited(option, value):
    return ["sh", "-c", f'ulimit {option} {value}; exec "$@"', "sh"]


def assert_carried_on(result):
    """Whatever was missed, the leak is found or there is a gap, and nothing else is called one."""
    assert (result.status, result.stdout) == (3, "done\n"), result.stderr
    leaks = result.findings(verdict="leak")
    assert leaks == result.findings("lose_early", verdict="leak"), result.stderr
    assert leaks or result.gaps, result.stderr
    assert "no leaks" not in result.stderr


def assert_gap(result, words):
    assert_carried_on(result)
    assert any(words in gap for gap in result.gaps), result.stderr


@pytest.fixture
def on_small_disk(culeak, scratch):
    """Runs culeak with a disk of its own as TMPDIR. Whatever is left there is listed on stderr."""

    def run(size, *arguments, fill=False):
        own_mounts = need_to_work("unshare", "--map-root-user", "--mount")
        script = f"""mount -t tmpfs -o size={size} none "$TMPDIR" || exit 77
            {'cat /dev/zero >"$TMPDIR/.filling" 2>/dev/null' if fill else ""}
            "$@"; status=$?; ls "$TMPDIR" | sed 's/^/left behind: /' >&2; exit $status"""
        if subprocess.run([*own_mounts, "mount", "-t", "tmpfs", "none", scratch], check=False).returncode:
            pytest.skip("a tmpfs can't be mounted here")
        result = culeak.run(*arguments, under=[*own_mounts, "sh", "-c", script, "sh"])
        assert "left behind" not in result.stderr
        return result

    return run


@pytest.mark.parametrize("fallocate", [True, False])
def test_disk_fills_up(on_small_disk, build, worker, fallocate):
    lead = [] if fallocate else refusing(build, "fallocate")
    assert_gap(on_small_disk("1m", *lead, worker, "none", MANY), "a full disk")


def test_disk_is_full_from_the_start(on_small_disk, worker):
    assert_gap(on_small_disk("64k", worker, "none", FEW, fill=True), "the disk is full")


def test_capture_that_does_not_fit_still_leaves_the_report(on_small_disk, scratch, worker):
    result = on_small_disk("16k", "-o", scratch / "run.db", worker, "none", FEW)
    assert (result.status, result.stdout) == (125, "done\n")
    assert "run.db" in result.stderr
    assert result.gaps


@pytest.mark.parametrize(
    ("fault", "gap"),
    [
        ("no-mappings", "out of memory"),
        ("no-descriptors", "could not grow"),
        ("no-file-size", "could not grow"),
    ],
)
def test_fault_in_the_middle_of_a_run(culeak, build, scratch, worker, fault, gap):
    refusing(build, "mappings")
    assert_gap(culeak.run(worker, fault, MANY), gap)


def test_no_mapping_from_the_start(culeak, build, scratch, worker):
    assert_gap(culeak.run(*refusing(build, "mappings"), worker, "none", FEW), "could not")


@only_the_agent
@pytest.mark.parametrize(
    ("option", "values"),
    [
        ("-v", [32000, 48000, 64000, 100000, 140000, 200000, 400000]),
        ("-d", [32000, 64000, 100000, 200000, 400000]),
        ("-f", [0, 1, 128, 256, 512, 100000]),
        ("-n", [4, 5]),
    ],
)
def test_program_under_a_limit(culeak, scratch, worker, option, values):
    results = [culeak.run("--no-capture", *limited(option, value), worker, "none", 2000) for value in values]
    for result in results:
        assert_carried_on(result)
    assert results[0].gaps
    assert (results[-1].gaps, len(results[-1].blamed)) == ([], 1)


@pytest.mark.parametrize(
    "limit",
    [pytest.param(("-v", 100000), marks=only_the_agent), ("-f", 100), ("-n", 8)],
    ids=lambda limit: limit[0],
)
def test_culeak_under_a_limit(culeak, scratch, worker, limit):
    assert_carried_on(culeak.run("--no-capture", worker, "none", 2000, under=limited(*limit)))


@only_the_agent
@pytest.mark.parametrize("lead", [[], limited("-v", 400 << 10)], ids=["own", "inherited"])
def test_most_of_a_limit_is_left_to_the_program(culeak, worker, lead):
    assert_carried_on(culeak.run("--no-capture", *lead, worker, "greedy", FEW))


def test_ledger_is_full(culeak, scratch, worker):
    """Its size is a share of the limit."""
    assert_gap(culeak.run(*limited("-v", 140000), worker, "none", 200000), "could not grow")


@long_test
def test_table_of_sites_is_full(culeak, worker):
    assert_gap(culeak.run(worker, "none", 8400000, timeout=1800), "more allocation stacks")


@pytest.fixture
def waiting(tmp_path, scratch, worker):
    """culeak, with a program that goes on when it reads a `g`, and ends when its input does."""
    with subprocess.Popen(
        [COMMAND, "-o", "run.db", worker, "waits", str(MANY)],
        cwd=tmp_path,
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        text=True,
        umask=0,
    ) as process:
        assert process.stdout.readline() == "waiting\n"
        yield process


def test_temporary_files_are_private(waiting, scratch):
    (folder,) = scratch.iterdir()
    modes = [stat.S_IMODE(path.stat().st_mode) for path in (folder, *folder.iterdir())]
    assert modes == [0o700, 0o600]
    assert waiting.communicate("g")[0] == "done\n"


def test_culeak_is_killed(culeak, waiting):
    wait_until((culeak.folder / "run.db").exists)
    waiting.kill()
    waiting.wait()
    assert waiting.communicate("g")[0] == "done\n"
    result = culeak.reporting("report", "run.db")
    assert any("culeak was killed" in gap for gap in result.gaps)
    assert "no leaks" not in result.stdout


def test_next_run_removes_only_what_was_abandoned(culeak, waiting, scratch):
    (in_use,) = scratch.iterdir()
    abandoned = in_use.with_suffix(".Abcdef")
    abandoned.mkdir()
    unused_pid = Path("/proc/sys/kernel/pid_max").read_text().strip()
    (abandoned / f"{unused_pid}.1.ledger").touch()
    for folder in (in_use, abandoned):
        os.utime(folder, (0, 0))
    assert culeak.run("true").status == 0
    assert list(scratch.iterdir()) == [in_use]
    assert waiting.communicate("g")[0] == "done\n"


def test_installed_program_without_a_ledger_is_a_gap(culeak, scratch):
    result = culeak.run("sh", "-c", 'CULEAK_LEDGERS="$TMPDIR/missing" /usr/bin/python3 -c ""; exit 0')
    assert result.status == 0
    assert ["python3 could not be watched" in gap for gap in result.gaps] == [True]
