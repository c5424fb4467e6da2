"""`culeak attach`, on programs started without it. tests/gpu/test_attach.py has PyTorch's server."""

import json
import os
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import pytest
from attaching import attached, serving, started
from harness import COMMAND, CUDA, PROGRAMS, functions, line_of
from standin_driver import SOURCES, needs_toolkit
from surroundings import need_to_work, only_the_agent, preloading, wait_until
from targets import ARM_ROOT, IS_ARM, OLD_GLIBC

pytest_plugins = ["standin_driver"]
pytestmark = pytest.mark.skipif(bool(ARM_ROOT), reason="qemu-user has no ptrace")
needs_root = pytest.mark.skipif(os.geteuid() != 0, reason="only root can run a program as another user")

GROWTH_SECONDS, MOMENT = 0.6, 0.01
AS_NOBODY = ["setpriv", "--reuid=65534", "--regid=65534", "--clear-groups"]


@pytest.fixture
def program(build):
    return build("host/attached.c", "-rdynamic")


@pytest.fixture
def plugin(build):
    return build("host/attached_plugin.c", "-shared", "-fPIC")


def attach(culeak, pid, *options, seconds=GROWTH_SECONDS):
    result = culeak.reporting("attach", "--duration", seconds, *options, pid)
    assert "no leaks" not in result.stdout and not result.findings(state="lost"), result.stdout
    return result


def assert_grows_in(result, function):
    assert [finding["verdict"] for finding in result.blamed] == ["growing"], result.stdout
    assert function in functions(result.blamed[0]["stack"]) and not result.gaps, result.stdout


def test_it_reports_growth_each_time(culeak, program):
    with serving(program, "grow") as server:
        for _ in range(2):
            result = attach(culeak, server.pid, "--error-exitcode=9", "-o", "attach.db")
            assert_grows_in(result, "keep_one")
            assert (
                result.status == 9
                and f"attached.c:{line_of('host/attached.c', '/* kept */')}" in result.stdout
            )
        assert culeak.reporting("report", "attach.db").report["entries"] == result.entries
        wait_until(lambda: len(server.threads()) == 1)
        server.finish()


@only_the_agent
def test_many_times_among_threads_that_allocate_load_and_fork(culeak, program, plugin):
    with serving(program, "threads", plugin) as server:
        for _ in range(15):
            result = attach(culeak, server.pid, "--no-capture", seconds=MOMENT)
            assert result.status == 0 and not result.gaps, result.stdout
        assert_grows_in(attach(culeak, server.pid), "keep_one")
        server.finish()


@only_the_agent
@pytest.mark.parametrize("case", ["churn", "spin"])
def test_a_lone_thread_that_never_waits_is_unharmed(culeak, program, case):
    """One is nearly always inside malloc. The other checks its registers, its red zone and errno."""
    if case == "spin" and not IS_ARM and "avx2" not in Path("/proc/cpuinfo").read_text():
        pytest.skip("the program needs AVX2")
    with serving(program, case) as server:
        for _ in range(5):
            assert attach(culeak, server.pid, seconds=MOMENT).status == 0
        server.finish()


def system_call(server):
    return server.read("syscall").split()[0]


@pytest.mark.parametrize("call", ["ppoll", "epoll", "sleep"])
def test_a_wait_goes_on(culeak, program, call):
    with serving(program, "wait", call) as server:
        wait_until(lambda: system_call(server) != "running")
        result = attach(culeak, server.pid, "--error-exitcode=9", seconds=MOMENT)
        assert (result.status, result.report["outcome"]) == (0, "doubt")
        assert "nothing of yours was seen to grow in" in result.stdout
        if call == "sleep":
            restart_syscall = "128" if IS_ARM else "219"
            assert system_call(server) == restart_syscall, "it must keep its deadline"
            server.process.send_signal(signal.SIGUSR1)
        server.finish()


def test_a_blocked_write_is_not_cut_short(culeak, program):
    with serving(program, "write") as server:
        wait_until(lambda: system_call(server) != "running")
        assert attach(culeak, server.pid, seconds=MOMENT).status == 0
        assert server.finish() == "x" * (1 << 20)


def switches(server):
    (line,) = [line for line in server.read("status").splitlines() if line.startswith("voluntary_ctxt")]
    return int(line.split()[1])


def test_a_signal_handler_is_waited_out(culeak, program):
    with serving(program, "handler") as server:
        with started(COMMAND, "attach", "--no-capture", "--duration", MOMENT, server.pid) as command:
            wait_until(lambda: switches(server) > 20 or server.has_agent)
            assert not server.has_agent
            server.tell()
            assert "attached to process" in command.finish()
        server.finish()


def test_a_thread_that_the_loader_waits_for_is_let_go(culeak, program, plugin):
    """A constructor wants the main thread's lock, so a dlopen on the main thread would never return."""
    with serving(program, "loading", plugin) as server:
        with started(COMMAND, "attach", "--no-capture", "--duration", MOMENT, server.pid) as command:
            wait_until(lambda: len(server.threads()) == 3)
            server.tell()
            assert "attached to process" in command.finish()
        server.finish()


def detach(command, path):
    command.process.send_signal(signal.SIGINT)
    text = command.finish()
    return text, json.loads(path.read_text())


@only_the_agent
def test_ctrl_c_reports_on_a_library_that_came_later(culeak, program, plugin):
    with serving(program, "plugin", plugin) as server:
        with attached(culeak, server.pid, "--json=attach.json") as command:
            assert server.ask() == "ready"
            assert "another culeak is attached" in culeak.command("attach", server.pid).stderr
            before = switches(server)
            wait_until(lambda: switches(server) > before + 300)
            text, report = detach(command, culeak.folder / "attach.json")
        assert len(report["entries"]) == 1 and "GROWING 1" in text and "plugin_allocate" in text, text
        server.finish()


def test_recording_ends_when_culeak_is_killed(culeak, program):
    folder = culeak.folder / "ledgers"
    folder.mkdir()
    with serving(program, "grow") as server:
        with attached(culeak, server.pid, env={"TMPDIR": folder}):
            assert "culeak" in server.threads() and list(folder.iterdir())
        wait_until(lambda: len(server.threads()) == 1)
        assert not list(folder.iterdir())
        assert attach(culeak, server.pid, seconds=MOMENT).status == 0
        server.finish()


@pytest.mark.parametrize("case", ["idle", "exec"])
def test_it_ends_with_the_program(culeak, program, case):
    with serving(program, case) as server, attached(culeak, server.pid) as command:
        assert server.ask() == "ready" if case == "exec" else server.finish() == ""
        assert "the process ended, or started another program" in command.finish()


@only_the_agent
def test_a_child_that_was_forked_meanwhile_can_be_attached(culeak, program):
    with serving(program, "fork") as server:
        with attached(culeak, server.pid, "--json=attach.json") as command:
            child = server.ask()
            assert_grows_in(attach(culeak, child), "keep_one")
            text, report = detach(command, culeak.folder / "attach.json")
        assert not report["findings"], text
        server.finish()


@only_the_agent
@pytest.mark.parametrize(("case", "rules"), [("cache", ["turnover"]), ("unseen", [])])
def test_what_only_looks_like_growth(culeak, program, case, rules):
    with serving(program, case) as server:
        result = attach(culeak, server.pid, "--error-exitcode=9")
        assert [finding["rule"] for finding in result.report["findings"] if finding["entry"]] == rules
        assert result.status == 0, result.stdout


@only_the_agent
@pytest.mark.parametrize(("case", "rule"), [("grow-in-request", "growth"), ("cache", "turnover")])
def test_the_temporaries_of_a_request_that_is_under_way_do_not_count(culeak, program, case, rule):
    with serving(program, case) as server, attached(culeak, server.pid, "--json=attach.json") as command:
        time.sleep(0 if rule == "growth" else 2)
        assert server.ask() == "done"
        time.sleep(2 if rule == "growth" else 0)
        text, report = detach(command, culeak.folder / "attach.json")
    assert [finding["rule"] for finding in report["findings"] if finding["entry"]] == [rule], text


@only_the_agent
def test_what_exit_handlers_free_was_held_to_the_end(culeak, program):
    with serving(program, "exit") as server, attached(culeak, server.pid, "--error-exitcode=9") as command:
        time.sleep(1)
        server.finish()
        text = command.process.communicate(timeout=60)[0].decode()
    assert command.process.returncode == 9 and "grow_until_exit" in text, text


@only_the_agent
@pytest.mark.parametrize("allocator", ["jemalloc", "tcmalloc_minimal"])
def test_another_allocator(culeak, build, allocator):
    with serving(*preloading(allocator), build("host/attached_new.cpp", "-fsized-deallocation")) as server:
        result = attach(culeak, server.pid)
        assert_grows_in(result, "main")
        assert result.blamed[0]["call"] == "operator new"
        server.finish()


@only_the_agent
def test_a_program_with_its_own_malloc_has_a_gap(culeak, build):
    with serving(build("host/attached.c", "-DOWN_MALLOC"), "grow") as server:
        assert "its own malloc" in str(attach(culeak, server.pid, seconds=MOMENT).gaps)
        server.finish()


@only_the_agent
def test_a_program_that_is_not_position_independent(culeak, build):
    """It takes the address of free, which is then an address of its own."""
    with serving(build("host/attached.c", "-fno-pic", "-no-pie"), "grow") as server:
        assert_grows_in(attach(culeak, server.pid), "keep_one")
        server.finish()


def test_python_holders_of_new_and_old(culeak):
    with serving(sys.executable, PROGRAMS / "scripts/attached.py") as server:
        for _ in range(2):
            result = attach(culeak, server.pid)
            assert [entry["holder"]["path"] for entry in result.entries] == ["server.replies[*]"], (
                result.stdout
            )
            assert f"attached.py:{line_of('scripts/attached.py', 'replies.append')}" in result.stdout
            assert "server.table[*] in main() holds about 24.0 MiB" in result.stdout
        assert server.finish() == ""


@only_the_agent
def test_a_python_that_only_waits_is_looked_at(culeak):
    with serving(sys.executable, PROGRAMS / "scripts/attached.py", "idle") as server:
        assert (
            "server.table[*] in main() holds about 24.0 MiB"
            in attach(culeak, server.pid, seconds=MOMENT).stdout
        )
        server.finish()


@only_the_agent
def test_static_cudart_that_is_warm(gpu, culeak):
    program = gpu.build("attached", SOURCES / "libraries/cudart.c", "-DSTANDIN", libraries=())
    with serving(program, env=gpu.environment()) as server:
        result = attach(culeak, server.pid)
        assert_grows_in(result, "serve")
        assert (result.blamed[0]["kind"], result.blamed[0]["release"]) == ("device", "cudaFree")
        server.finish()


@only_the_agent
@needs_toolkit("lib64/libcudart_static.a")
def test_the_table_of_the_real_static_cudart(gpu, culeak):
    """Without NVIDIA's driver it gets no further than filling its table, so the program looks at that."""
    program = gpu.build(
        "cudart_table", CUDA / "lib64/libcudart_static.a", "-lrt", "-lstdc++", "-s", libraries=()
    )
    with serving(program, env=gpu.environment({"STANDIN_VERSION": 13050})) as server:
        copies = int(server.ask("count"))
        with attached(culeak, server.pid, "--json=attach.json") as command:
            assert copies > 0 and server.ask("count") == "0"
            assert server.ask("allocate") == str(copies)
            _, report = detach(command, culeak.folder / "attach.json")
        kept = [finding for finding in report["findings"] if finding["kind"] == "device"]
        assert (sum(finding["count"] for finding in kept), kept[0]["release"]) == (copies, "cudaFree")
        assert not attach(culeak, server.pid, seconds=MOMENT).findings(kind="device"), (
            "each starts from nothing"
        )
        server.finish()


@only_the_agent
def test_calls_that_are_first_bound_after_the_attach(gpu, culeak):
    program = gpu.build("attached_linked", "-Wl,-z,lazy", libraries=("libcuda.so.1", "libcublas.so.13"))
    with serving(program, env=gpu.environment()) as server:
        with attached(culeak, server.pid, "--json=attach.json") as command:
            assert [server.ask() for _ in range(3)] == ["done"] * 3
            _, report = detach(command, culeak.folder / "attach.json")
        kept = {
            finding["call"]: finding["count"]
            for finding in report["findings"]
            if finding["owner"] == "program"
        }
        assert (kept["cuMemAlloc"], kept["cublasCreate"]) == (1, 3), kept
        server.finish()


def assert_refused(result, server, *words):
    assert result.status == 125 and all(word in result.stderr for word in words), result.stderr
    assert not server.has_agent and len(server.threads()) == 1


def test_a_static_program_is_refused(culeak, build):
    with serving(build("host/attached.c", "-static", "-w", "-Wl,--no-warnings"), "idle") as server:
        assert_refused(
            culeak.command("attach", server.pid), server, "statically linked", "Link it dynamically"
        )


def test_a_program_in_another_container_is_refused(culeak, program):
    with serving(*need_to_work("unshare", "--map-root-user", "--mount"), program, "idle") as server:
        assert_refused(culeak.command("attach", server.pid), server, "another container", "nsenter")


def test_a_program_with_a_seccomp_filter_is_refused(culeak, program):
    with serving(program, "confined") as server:
        assert_refused(culeak.command("attach", server.pid), server, "seccomp", "Start it under culeak")


def test_a_stopped_program_is_refused(culeak, program):
    with serving(program, "idle") as server:
        server.process.send_signal(signal.SIGSTOP)
        wait_until(lambda: "T (stopped)" in server.read("status"))
        assert_refused(culeak.command("attach", server.pid), server, f"kill -CONT {server.pid}")


def test_a_program_under_culeak_is_sent_to_snapshot(culeak, program):
    with serving(COMMAND, "--no-capture", program, "idle") as server:
        pid = server.read(f"task/{server.pid}/children").split()[0]
        assert f"culeak snapshot {pid}" in culeak.command("attach", pid).stderr
        server.finish()


@pytest.fixture
def public(program):
    """Copies of the command and the program that every user can run."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        folder.chmod(0o755)
        shutil.copytree(COMMAND.parents[1] / "lib/culeak", folder / "lib/culeak")
        (folder / "bin").mkdir()
        yield shutil.copy(COMMAND, folder / "bin"), shutil.copy(program, folder)


@needs_root
@pytest.mark.skipif(bool(OLD_GLIBC), reason="other users may not be able to read the sysroot")
@only_the_agent
def test_other_users(culeak, public):
    command, program = public
    as_nobody = need_to_work(*AS_NOBODY)

    def run(*words):
        return subprocess.run(list(map(str, words)), capture_output=True, text=True, cwd=culeak.folder)

    for start, case, advice in ([], "idle", "another user"), (as_nobody, "private", "sudo"):
        with serving(*start, program, case) as server:
            done = run(*as_nobody, command, "attach", "--no-capture", server.pid)
            assert done.returncode == 125 and advice in done.stderr and not server.has_agent, done.stderr
    with serving(*as_nobody, program, "grow") as server:
        done = run(command, "attach", "--duration", GROWTH_SECONDS, "-o", "attach.db", server.pid)
        assert "GROWING 1" in done.stdout, done.stdout + done.stderr
        assert (culeak.folder / "attach.db").stat().st_uid == 0
        server.finish()


@pytest.mark.parametrize(
    ("words", "problem"),
    [
        (["x"], "not a process id"),
        (["2147483647"], "there is no process"),
        (["--duration=0", "2147483647"], "--duration takes"),
        (["2147483646", "2147483647"], "usage"),
    ],
)
def test_bad_command_lines(culeak, words, problem):
    result = culeak.command("attach", *words)
    assert result.status == 125 and problem in result.stderr
