"""Attaches the agent to this very process, which needs no ptrace.

The command still watches from outside, as a child: it takes the samples, and writes the captures.
"""

import ctypes
import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from typing import Any

from culeak import _agent, _attached, _imports
from culeak._command import find_command

_PATIENCE_SECONDS = 30
_REFUSALS = {  # See enum attach_answer.
    1: "`culeak attach` is watching this process already",
    2: "no ledger could be made: the disk is full, or the process is at a limit on memory or files",
    3: "no thread could be started",
}

_watcher: "subprocess.Popen[bytes] | None" = None
_watched_pid = 0


class Report:
    """Shows as its text. `data` is the JSON report."""

    def __init__(self, text: str, data: "dict[str, Any]") -> None:
        self.text, self.data = text, data

    @property
    def outcome(self) -> str:
        return str(self.data["outcome"])

    def __repr__(self) -> str:
        return self.text


def is_started() -> bool:
    if _agent.is_present and not _agent.is_late:
        return True
    return _watcher is not None and _watched_pid == os.getpid() and _watcher.poll() is None


def _attach(watcher: "subprocess.Popen[bytes]", agent: str) -> None:
    assert watcher.stdin and watcher.stdout
    folder = watcher.stdout.readline().rstrip(b"\n")
    if not folder:
        raise RuntimeError("culeak cannot start: its command has failed, and has said why on stderr")
    was_present, _agent.is_present = _agent.is_present, False
    answer = ctypes.CDLL(agent).culeak_attach(folder)
    if answer:
        _agent.is_present = was_present
        raise RuntimeError(f"culeak cannot start: {_REFUSALS[answer]}")
    watcher.stdin.write(b"\n")
    # A thread of the agent's sets this, once it gets the GIL.
    deadline = time.monotonic() + _PATIENCE_SECONDS
    while not _agent.is_present:
        if time.monotonic() > deadline or watcher.poll() is not None:
            raise RuntimeError(f"culeak cannot look inside Python {sys.version.split()[0]}")
        time.sleep(0.002)


def start() -> None:
    global _watcher, _watched_pid
    if is_started():
        return
    command = find_command()
    # In a session of its own, since Ctrl-C and a notebook's interrupt go to the whole group.
    _watcher = subprocess.Popen(
        [command, "attach", "parent"],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        bufsize=0,
        start_new_session=True,
    )
    _watched_pid = os.getpid()
    try:
        with _watcher.stdin, _watcher.stdout:  # type: ignore[union-attr]
            _attach(_watcher, os.path.realpath(command.parent.parent / "lib/culeak/libculeak-agent.so"))
    except BaseException:
        stop()
        raise
    _imports.watch_late()


def stop() -> None:
    global _watcher
    if _watcher is not None and _watched_pid == os.getpid():
        _watcher.terminate()
        _watcher.wait()
        _agent.is_present = False
    _watcher = None


def save(path: str) -> None:
    _agent.look_at_once()
    if _agent.snapshot(os.fsencode(path), True, False) != 0:
        raise RuntimeError(f"culeak could not write {path}")


def judge(folder: str, words: "Sequence[str]") -> Report:
    """Runs `culeak WORDS`."""
    data_path = os.path.join(folder, "report.json")
    done = subprocess.run(
        [find_command(), *words, "--json", data_path],
        capture_output=True,
        encoding="utf-8",
        errors="replace",
        # Under culeak, the command would otherwise be watched as a part of the job, and so would a fork.
        env={**os.environ, "CULEAK_LEDGERS": "", "LD_PRELOAD": ""},
        close_fds=False,
        check=False,
    )
    if done.returncode:
        raise RuntimeError(done.stderr.strip())
    with open(data_path, encoding="utf-8") as file:
        return Report(done.stdout.rstrip(), json.load(file))


def report(path: "str | os.PathLike[str] | None") -> Report:
    if not is_started():
        raise RuntimeError("culeak is not recording: call culeak.start() first")
    with tempfile.TemporaryDirectory(prefix="culeak-") as folder:
        capture = os.path.abspath(path or os.path.join(folder, "capture.db"))
        if _agent.is_late:
            _attached.note_holders()
        save(capture)
        answer = judge(folder, ["report", capture])
    if not path:
        answer.text = "\n".join(line for line in answer.text.split("\n") if capture not in line).rstrip()
    return answer
