"""`culeak pytest -p culeak` fails each test that leaks, by comparing snapshots from before and after it."""

import gc
import json
import os
import subprocess
import tempfile
from collections.abc import Generator
from pathlib import Path
from typing import Any

import pytest

import culeak
from culeak._command import find_command

_COMMAND = find_command()
_SHOWN_FRAMES = 6


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line("markers", "culeak_skip: don't check this test for leaks")
    if not culeak.is_running():
        raise pytest.UsageError("the culeak plugin needs culeak itself: run `culeak pytest -p culeak`")
    if not os.environ.get("PYTHONMALLOC", "").startswith("malloc"):
        text = "culeak misses many host leaks unless PYTHONMALLOC=malloc is set"
        config.issue_config_time_warning(pytest.PytestConfigWarning(text), stacklevel=2)


def _snapshot(path: Path) -> None:
    gc.collect()
    if not culeak.snapshot(path, brief=True):
        pytest.fail("culeak could not take a snapshot, so the test went unchecked", pytrace=False)


def _changes(before: Path, after: Path) -> Any:
    # With no folder for its ledger the agent stays idle, so the comparison is no part of the run's report.
    command = [str(_COMMAND), "diff", "--format", "json", str(before), str(after)]
    environment = {**os.environ, "CULEAK_LEDGERS": "", "LD_PRELOAD": ""}
    # Python uses posix_spawn only if it need not close descriptors, and a fork would be watched.
    done = subprocess.run(command, capture_output=True, close_fds=False, env=environment, check=False)
    if done.returncode != 0:
        pytest.fail(f"culeak diff failed: {done.stderr.decode(errors='replace')}", pytrace=False)
    return json.loads(done.stdout)["findings"]


def _is_suspect(finding: Any) -> bool:
    """Lost, misused or left open. Reachable host memory is not: pytest itself keeps some for each test.

    Possibly lost memory is, since an interpreter keeps stale pointers into what is now the test's block.
    """
    is_left_open = finding["state"] != "released" and finding["kind"] not in ("host", "mmap")
    is_users = finding["owner"] == "program" and (is_left_open or finding["state"] == "possible")
    return is_users or finding["verdict"] in ("leak", "misuse")


def _leaks(changes: Any) -> list[Any]:
    """A block that was possibly lost, and now is lost, has failed an earlier test already."""
    suspects = [change for change in changes if _is_suspect(change)]
    host_count = sum(change["count"] for change in suspects if change["kind"] == "host")
    return [
        change for change in suspects if change["count"] > 0 and (change["kind"] != "host" or host_count > 0)
    ]


def _describe(finding: Any) -> str:
    lines = [f"{finding['count']} x {finding['kind']}, {finding['bytes']} B, from {finding['call']}"]
    frames = [frame for frame in finding["stack"] if frame["file"] and "-packages/" not in frame["file"]]
    lines += [f"    {frame['function']}  {frame['file']}:{frame['line']}" for frame in frames[:_SHOWN_FRAMES]]
    return "\n".join([*lines, f"  {finding['explanation']}"])


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call(item: pytest.Item) -> Generator[None, None, None]:
    if item.get_closest_marker("culeak_skip"):
        return (yield)
    with tempfile.TemporaryDirectory(prefix="culeak-pytest.") as folder:
        before, after = Path(folder, "before.db"), Path(folder, "after.db")
        _snapshot(before)
        yield
        _snapshot(after)
        leaks = [_describe(finding) for finding in _leaks(_changes(before, after))]
    if leaks:
        pytest.fail("culeak: this test leaked\n" + "\n".join(leaks), pytrace=False)
