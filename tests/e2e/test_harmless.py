"""What works alone works under culeak, and culeak leaves nothing about that it should not."""

import os
import resource
import signal
import subprocess
import sys

import pytest
from harness import COMMAND, PROGRAMS
from surroundings import need, need_to_work, only_the_agent, wait_until
from targets import ARM_ROOT, OLD_GLIBC

on_this_kernel = pytest.mark.skipif(
    bool(ARM_ROOT), reason="an emulator has its own system calls and mappings"
)


@only_the_agent
@on_this_kernel
@pytest.mark.parametrize("case", ["few", "strict", "needed", "threads", "crash"])
def test_a_filter_that_forbids_culeaks_calls_is_a_gap(culeak, build, case):
    result = culeak.run(build("host/confined.c"), case)
    assert (result.status, result.stdout) == (128 + signal.SIGSEGV if case == "crash" else 0, "ok\n")
    assert any("seccomp" in gap for gap in result.gaps), result.stderr


@only_the_agent
@on_this_kernel
@pytest.mark.parametrize("case", ["unrelated", "refused"])
def test_any_other_filter_changes_nothing(culeak, build, case):
    result = culeak.run(build("host/confined.c"), case)
    assert (result.status, result.gaps, result.one("lose", verdict="leak")["count"]) == (0, [], 1)


@only_the_agent
@on_this_kernel
@pytest.mark.parametrize("case", ["unrelated", "needed", "threads"])
def test_the_next_program_obeys_the_filter_too(culeak, build, case):
    program = build("host/confined.c")
    result = culeak.run(program, case, program)
    assert (result.status, result.stdout) == (0, "ok\n"), result.stderr
    assert bool(result.gaps) == (case != "unrelated")


def assert_fully_checked(result):
    assert (result.status, result.stdout, result.gaps) == (0, "ok\n", []), result.stderr
    assert result.one("lose", verdict="leak")["bytes"] == 300


@only_the_agent
@on_this_kernel
@pytest.mark.parametrize("case", ["coroutine", "threads"])
def test_little_room(culeak, build, case):
    assert_fully_checked(culeak.run(build("host/cramped.c", "-Wl,-z,now"), case))


@only_the_agent
@on_this_kernel
@pytest.mark.parametrize("case", ["lock", "lock-limited"])
def test_mlockall_locks_the_program_alone(culeak, build, case):
    limit, is_root = 8 << 20, os.geteuid() == 0
    if 0 <= resource.getrlimit(resource.RLIMIT_MEMLOCK)[1] < limit:
        pytest.skip("the limit on locked memory is below 8 MiB")
    under = [need("prlimit"), f"--memlock={limit}"]
    if is_root and case == "lock-limited":
        under += need_to_work("setpriv", "--bounding-set=-ipc_lock", "--inh-caps=-ipc_lock")
    assert_fully_checked(culeak.run(build("host/cramped.c"), case, under=under))


@only_the_agent
@on_this_kernel
@pytest.mark.parametrize("size", ["8000", "40000"])
def test_clearing_a_recycled_block_commits_nothing(culeak, build, size):
    program = build("host/barely_touched.c")
    alone_kib = int(subprocess.run([program, size], capture_output=True, check=True).stdout)
    shadow_kib = 2000 * int(size) // 8 // 1024
    assert int(culeak.run(program, size).stdout) < alone_kib + shadow_kib + 2000


@on_this_kernel
@pytest.mark.parametrize("shell", ["sh", "bash"])
def test_a_scripts_defaults_apply(culeak, build, shell, monkeypatch):
    for name in "PYTHONPATH", "LD_PRELOAD", "ASAN_OPTIONS":
        monkeypatch.delenv(name, raising=False)
    script = f'echo "${{PYTHONPATH:-a}} ${{LD_PRELOAD:-b}} ${{ASAN_OPTIONS:-c}}"; {build("host/leak.c")}'
    result = culeak.run(need(shell), "-c", script)
    assert result.stdout.startswith("a b c\n")
    assert result.findings("forget_buffer", verdict="leak")


def test_python_finds_the_module_whatever_a_script_does_to_its_path(culeak):
    code = "import culeak, os; print(os.environ['PYTHONPATH'], culeak.is_running())"
    result = culeak.run("sh", "-c", f'PYTHONPATH=mine {sys.executable} -c "{code}"')
    assert result.stdout == "mine True\n"


@pytest.mark.parametrize("code", ["import sitecustomize_extras", "import no_such_module", "1 / 0"])
def test_errors_in_the_users_sitecustomize_show(culeak, tmp_path, code):
    (tmp_path / "sitecustomize.py").write_text(code)
    env = {"PYTHONPATH": str(tmp_path)}
    alone = subprocess.run(
        [sys.executable, "-c", ""], env=env, capture_output=True, text=True, check=True
    ).stderr
    assert "Error" in alone
    assert culeak.run(sys.executable, "-c", "", env=env).stderr.startswith(alone)


@only_the_agent
@pytest.mark.skipif(bool(ARM_ROOT or OLD_GLIBC), reason="Go builds for this machine")
def test_a_go_program_is_scanned_as_it_exits(culeak, tmp_path):
    subprocess.run([need("go"), "build", "-o", tmp_path / "leak", PROGRAMS / "real/leak.go"], check=True)
    for arguments, status in ([], 0), (["exit"], 7):
        result = culeak.run("./leak", *arguments)
        assert (result.status, result.gaps) == (status, []), result.stderr
        assert result.one("lose", verdict="leak")["count"] >= 90
        assert not result.findings("keep", verdict="leak")


def test_no_file_holds_a_secret_even_while_the_program_runs(culeak, tmp_path):
    (tmp_path / "old.db").write_text("")
    (tmp_path / "old.db").chmod(0o644)
    script = 'cat "$CULEAK_LEDGERS"/* > ledgers'
    result = culeak.run("-o", "old.db", "--html", "page.html", "sh", "-c", script, "--password", "tulip42")
    assert result.report["processes"][0]["command"][-2:] == ["--password", "***"]
    assert b"--password" in (tmp_path / "ledgers").read_bytes()
    assert [path.name for path in tmp_path.iterdir() if b"tulip42" in path.read_bytes()] == []
    assert (tmp_path / "old.db").stat().st_mode & 0o777 == 0o600


def test_a_secret_in_another_tools_log_is_not_repeated(culeak, tmp_path):
    (tmp_path / "log").write_text(
        "==1== Memcheck, a memory error detector\n==1== Command: ./app --token tulip42\n==1== \n"
        "==1== All heap blocks were freed -- no leaks are possible\n"
    )
    result = culeak.reporting("explain", "log")
    assert result.report["processes"][0]["command"] == ["./app", "--token", "***"]


@on_this_kernel
def test_another_node_leaves_the_ledgers_of_a_shared_folder_alone(culeak, build, tmp_path):
    """On NFS the other node sees neither this one's lock nor its pids."""
    other_node = need_to_work("unshare", "--user", "--map-current-user", "--pid", "--fork", "--mount-proc")
    (tmp_path / "flock.c").write_text("int flock(int fd, int operation) { return 0; }")
    local_lock = build(tmp_path / "flock.c", "-shared", "-fPIC")
    (scratch := tmp_path / "scratch").mkdir()
    command = [
        COMMAND,
        "--no-capture",
        "--error-exitcode=9",
        "sh",
        "-c",
        f"read line; {build('host/leak.c')}",
    ]
    with subprocess.Popen(
        command, env={**os.environ, "TMPDIR": scratch}, stdin=subprocess.PIPE, stderr=subprocess.PIPE
    ) as first:
        wait_until(lambda: list(scratch.glob("*/*.ledger")))
        (folder,) = scratch.iterdir()
        os.utime(folder, (0, 0))
        env = {"TMPDIR": scratch, "LD_PRELOAD": local_lock, "ASAN_OPTIONS": "verify_asan_link_order=0"}
        assert culeak.command("--no-capture", "echo", "ran", under=other_node, env=env).stdout == "ran\n"
        assert b"forget_buffer" in first.communicate(b"\n")[1]


@only_the_agent
def test_a_thread_that_a_constructor_started_can_be_cancelled(culeak, build):
    library = build("host/early_reader.c", "-DAS_LIBRARY", "-shared", "-fPIC")
    result = culeak.run(build("host/early_reader.c", library), timeout=60)
    assert (result.status, result.stdout) == (0, "ok\n"), result.stderr
