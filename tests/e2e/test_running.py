"""Dealing with a program while it runs: signals, the terminal, snapshot, diff and top."""

import contextlib
import fcntl
import json
import os
import pty
import re
import select
import signal
import subprocess
import termios
import time
from pathlib import Path

import pytest
from harness import COMMAND, Result
from surroundings import wait_until

PATIENCE_SECONDS = 60
FORWARDED = [signal.SIGHUP, signal.SIGINT, signal.SIGQUIT, signal.SIGUSR1, signal.SIGUSR2, signal.SIGTERM]


class Session:
    """A command in a session of its own, on pipes or on a terminal."""

    def __init__(self, command, folder, terminal, env):
        self.folder = folder
        if terminal:
            self.input, their_input = pty.openpty()
            self.output, their_output = os.dup(self.input), os.dup(their_input)
            modes = termios.tcgetattr(their_input)
            modes[3] &= ~termios.ECHO
            termios.tcsetattr(their_input, termios.TCSANOW, modes)
        else:
            their_input, self.input = os.pipe()
            self.output, their_output = os.pipe()

        def prepare():
            for number in FORWARDED:
                signal.signal(number, signal.SIG_DFL)
            if terminal:
                fcntl.ioctl(0, termios.TIOCSCTTY, 0)

        inherited = {key: value for key, value in os.environ.items() if key != "NO_COLOR"}
        self.process = subprocess.Popen(
            command,
            cwd=folder,
            env={**inherited, "TERM": "xterm", **env},
            stdin=their_input,
            stdout=their_output,
            stderr=their_output,
            start_new_session=True,
            preexec_fn=prepare,
        )
        os.close(their_input)
        os.close(their_output)

    def read(self, size):
        assert select.select([self.output], [], [], PATIENCE_SECONDS)[0], "the program went silent"
        try:
            return os.read(self.output, size)
        except OSError:  # How a terminal says that its other end has closed.
            return b""

    def line(self):
        text = b""
        while (byte := self.read(1)) not in (b"\n", b""):
            text += byte
        return text.decode().strip()

    def send(self, text):
        os.write(self.input, text.encode())

    def ask(self, requests):
        self.send(requests + "\n")
        assert self.line() == "ok"

    def finish(self):
        output = b"".join(iter(lambda: self.read(65536), b"")).decode()
        status = self.process.wait(PATIENCE_SECONDS)
        path = self.folder / "final.json"
        text = path.read_text() if path.exists() else ""
        return Result(status, output, output, json.loads(text) if text else None)

    def close(self):
        if self.process.returncode is None:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(self.process.pid, signal.SIGKILL)
            self.process.wait()
        os.close(self.input)
        os.close(self.output)


@pytest.fixture
def start(tmp_path):
    with contextlib.ExitStack() as sessions:

        def start(*command, watched=True, terminal=False, env=None):
            lead = [COMMAND, "--json", "final.json", "-o", "final.db"] if watched else []
            session = Session([*lead, *command], tmp_path, terminal, env or {})
            sessions.callback(session.close)
            return session

        yield start


@pytest.fixture
def serve(start, build):
    def serve(*arguments, **options):
        server = start(build("host/server.c"), *arguments, **options)
        server.pid = int(server.line())
        return server

    return serve


def test_terminal_passes_through(start, build):
    program = build("host/surroundings.c")
    native = start(program, watched=False, terminal=True).finish().stdout
    assert "foreground" in native
    assert start(program, terminal=True).finish().stdout.startswith(native)


@pytest.mark.parametrize(
    ("env", "coloured"), [({}, True), ({"NO_COLOR": "1"}, False), ({"NO_COLOR": ""}, True)]
)
def test_colour_on_a_terminal(start, build, env, coloured):
    text = start(build("host/leak.c"), terminal=True, env=env).finish().stdout
    assert "forget_buffer" in text
    assert ("\x1b[" in text) == coloured


def test_a_long_wait_shows_progress_on_a_terminal(start, build, tmp_path):
    os.mkfifo(tmp_path / "slow.db")  # Saving the capture lasts until the test reads it.
    session = start(COMMAND, "-o", "slow.db", build("host/leak.c"), watched=False, terminal=True)
    shown = b""
    while b"culeak: saving the capture" not in shown:
        shown += (more := session.read(100))
        assert more, shown
    (tmp_path / "slow.db").read_bytes()
    assert " \rculeak: " in re.sub(r"\x1b\[[0-9;]*m", "", shown.decode() + session.finish().stdout)


def test_signals_to_culeak_reach_the_program(serve):
    server = serve("trap")
    for number in FORWARDED:
        server.process.send_signal(number)
        assert int(server.line()) == number
    server.send("q")
    assert server.finish().status == 0


def test_real_time_signal_reaches_the_program(serve):
    server = serve()
    server.process.send_signal(signal.SIGRTMIN + 1)
    result = server.finish()
    assert (result.status, result.report["processes"][0]["signal"]) == (
        129 + signal.SIGRTMIN,
        signal.SIGRTMIN + 1,
    )


def test_writer_sees_the_program_close_its_input(start):
    session = start("sh", "-c", "exec <&-; exec sleep 600")
    watcher = select.poll()
    watcher.register(session.input, 0)
    assert watcher.poll(PATIENCE_SECONDS * 1000) == [(session.input, select.POLLERR)]


@pytest.fixture
def shell(start):
    def shell(watched):
        env = {"PS1": "", "HISTFILE": "", "LC_ALL": "C", "NO_COLOR": "1"}
        return start("bash", "--norc", "--noediting", "-i", watched=watched, terminal=True, env=env)

    return shell


def read_up_to(session, text):
    while text not in session.line():
        assert session.process.poll() is None


@pytest.mark.parametrize("watched", ["shell", "job"])
def test_job_control(shell, build, watched):
    session = shell(watched == "shell")
    session.send(f"{COMMAND if watched == 'job' else ''} {build('host/server.c')}\n")
    while not (pid := session.line()).isdigit():
        assert session.process.poll() is None
    session.ask("l")
    session.send("\x1a")
    read_up_to(session, "Stopped")
    wait_until(lambda: "(stopped)" in Path(f"/proc/{pid}/status").read_text())
    session.send("fg\n")
    read_up_to(session, "server")
    session.ask("l")
    session.send("\x03")
    read_up_to(session, "LEAK 1  600 B" if watched == "job" else "")
    session.send("exit $?\n")
    result = session.finish()
    assert result.status == 128 + signal.SIGINT
    assert watched == "job" or result.one("lose_entry", verdict="leak")["bytes"] == 600


def test_program_that_suspends_itself_gives_the_prompt_back(shell):
    session = shell(False)
    session.send(f"{COMMAND} sh -c 'kill -TSTP $$; exit 7'\n")
    read_up_to(session, "Stopped")
    session.send("fg; exit $?\n")
    assert session.finish().status == 7


def test_ctrl_c_arrives_once(serve):
    server = serve("trap", terminal=True)
    server.send("\x03")
    assert int(server.line()) == signal.SIGINT
    # Signals are forwarded in order, so a second SIGINT would come before this one.
    server.process.send_signal(signal.SIGTERM)
    assert int(server.line()) == signal.SIGTERM
    server.send("q\n")
    assert server.finish().status == 0


@pytest.mark.parametrize("target", ["terminal", "culeak", "program", "group"])
def test_interrupted_run_is_reported(serve, target):
    server = serve(terminal=target == "terminal")
    server.ask("ll")
    if target == "terminal":
        number = signal.SIGINT
        server.send("\x03")
    else:
        number = signal.SIGTERM
        os.kill(
            {"culeak": server.process.pid, "program": server.pid, "group": -server.process.pid}[target],
            number,
        )
    result = server.finish()
    (process,) = result.report["processes"]
    assert (result.status, process["end"], process["signal"], process["gaps"]) == (
        128 + number,
        "signal",
        number,
        [],
    )
    assert result.one("lose_entry", verdict="leak")["bytes"] == 600


def test_snapshots_and_their_diff(culeak, serve):
    server = serve()
    server.ask("kkl")
    first = culeak.reporting("snapshot", "--all", server.pid, "-o", "first.db")
    (process,) = first.report["processes"]
    assert (first.status, process["pid"], process["end"], process["status"]) == (
        0,
        server.pid,
        "running",
        None,
    )
    assert first.one("keep_entry", state="reachable")["bytes"] == 2000
    assert first.one("lose_entry", verdict="leak")["bytes"] == 300
    assert "lose_entry" in first.stdout
    assert not first.gaps

    server.ask("kkkll")
    assert culeak.command("snapshot", server.pid, "-o", "second.db").status == 0
    grown = culeak.reporting("diff", "first.db", "second.db")
    assert grown.one("keep_entry", bytes=3000, count=3)
    assert grown.one("lose_entry", bytes=600, count=2)
    assert "keep_entry" in grown.stdout

    server.send("lq")
    final = server.finish()
    assert (final.status, final.one("lose_entry", verdict="leak")["count"]) == (0, 4)


@pytest.fixture
def job(start, build):
    session = start(build("host/job.c"))
    session.worker = int(session.line())
    session.parent = int(Path(f"/proc/{session.worker}/stat").read_text().rsplit(")")[-1].split()[1])
    return session


def test_snapshot_top_and_diff_cover_the_whole_job(culeak, job):
    first = culeak.reporting("snapshot", job.process.pid, "-o", "first.db")
    assert (len(first.report["processes"]), first.gaps) == (3, [])
    assert first.one("lose_in_worker", verdict="leak")["count"] == 1
    assert first.one("lose_early", verdict="leak")["count"] == 1
    job.send("\n")
    job.line()
    assert culeak.command("snapshot", job.parent, "-o", "second.db").status == 0
    grown = culeak.reporting("diff", "first.db", "second.db")
    assert (grown.one("lose_in_worker")["count"], grown.findings("lose_early")) == (1, [])
    for pid in job.process.pid, job.parent:
        assert "lose_in_worker" in culeak.command("top", pid).stdout
    alone = culeak.reporting("snapshot", "--no-capture", job.worker)
    assert [process["pid"] for process in alone.report["processes"]] == [job.worker]


def test_snapshot_of_a_job_whose_command_was_killed(culeak, job):
    os.kill(job.process.pid, signal.SIGKILL)
    wait_until(lambda: "zombie" in Path(f"/proc/{job.process.pid}/status").read_text())
    assert culeak.reporting("snapshot", job.parent).one("lose_in_worker", verdict="leak")


def test_a_fatal_signal_after_a_snapshot_gets_its_scan(culeak, start):
    session = start("sh", "-c", "echo $$; exec sleep 600")
    pid = int(session.line())
    wait_until(lambda: culeak.command("snapshot", "--no-capture", pid).stdout.count("sleep"))
    os.kill(pid, signal.SIGTERM)
    result = session.finish()
    assert (result.status, result.gaps, result.blamed) == (128 + signal.SIGTERM, [], [])


def test_a_worker_that_does_not_answer_is_a_gap(culeak, job):
    os.kill(job.worker, signal.SIGSTOP)
    (gap,) = culeak.reporting("snapshot", job.process.pid).gaps
    assert "does not answer" in gap


def test_failed_snapshot_does_no_harm(culeak, serve):
    server = serve()
    refused = culeak.command("snapshot", server.pid, "-o", "missing/now.db")
    assert (refused.status, "missing/now.db" in refused.stderr) == (125, True)
    server.send("q")
    final = server.finish()
    assert final.status == 0
    final.assert_clean()


def test_top_puts_the_largest_site_first(culeak, serve):
    server = serve()
    server.ask("lkkkk")
    table = culeak.command("top", server.pid)
    assert table.status == 0
    assert table.stdout.index("keep_entry") < table.stdout.index("lose_entry")
    assert "\x1b" not in table.stdout
    server.ask("k")


@pytest.mark.parametrize("verb", ["snapshot", "top"])
def test_process_outside_culeak_is_left_alone(culeak, serve, verb):
    server = serve(watched=False)
    refused = culeak.command(verb, server.pid)
    assert (refused.status, str(server.pid) in refused.stderr) == (125, True)
    server.ask("k")


def test_report_after_both_are_killed(culeak, serve):
    server = serve()
    server.ask("kkl")
    time.sleep(2.5)  # The last second may be lost.
    os.killpg(server.process.pid, signal.SIGKILL)
    assert server.finish().status == -signal.SIGKILL
    result = culeak.reporting("report", "--all", "final.db")
    assert result.one("keep_entry", state="unscanned")["bytes"] == 2000
    assert result.one("lose_entry", state="unscanned")["bytes"] == 300
    assert result.gaps
    assert "no leaks" not in result.stdout
