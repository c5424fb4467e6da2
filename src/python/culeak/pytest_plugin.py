"""`culeak pytest -p culeak` fails each test that leaks, by comparing snapshots from before and after it.

A snapshot takes seconds. So the agent's counts are compared first, and most tests need no more than that.
"""

import gc
import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Generator
from pathlib import Path
from typing import Any

import pytest

import culeak
from culeak import _agent
from culeak._command import find_command
from culeak._owners import is_users, read_listings

_COMMAND = find_command()
_SHOWN_FRAMES = 6
_LARGE_BYTES = 1 << 20

# The sorts of site that the agent watches. What was lost at one of the first is not told by any script frame.
_USERS_BLOCKS, _LARGE_BLOCKS, _RESOURCES, _FAILED_RELEASES = range(4)
_Counts = dict[tuple[int, int], int]


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line("markers", "culeak_skip: don't check this test for leaks")
    if not culeak.is_running():
        raise pytest.UsageError("the culeak plugin needs culeak itself: run `culeak pytest -p culeak`")
    if "CULEAK_SAMPLE" in os.environ:
        raise pytest.UsageError("the culeak plugin can't tell what a test lost in a run with --sample")
    config.pluginmanager.register(_Checker())


def _counts() -> _Counts:
    counts = _agent.watched_sites(os.fsencode(sys.base_prefix + "/lib/"))
    if counts is None:
        pytest.fail("culeak could not list its sites, so the test went unchecked", pytrace=False)
    return dict(counts)


def _risen(before: _Counts, after: _Counts) -> set[tuple[int, int]]:
    return {site for site, count in after.items() if count > before.get(site, 0)}


def _snapshot(path: Path) -> None:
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


def _is_of_test_body(finding: Any) -> bool:
    """Fixtures and imports have run since the last snapshot too. A thread has none of pytest's frames."""
    functions = {frame["function"] for frame in finding["stack"]}
    return "pytest_runtest_call" in functions or "_multicall" not in functions


def _is_suspect(finding: Any) -> bool:
    """Lost, misused or left open. Of reachable host memory only large arrays are, since pytest keeps some.

    Possibly lost memory is, since an interpreter keeps stale pointers into what is now the test's block.
    """
    if finding["verdict"] in ("leak", "misuse") or (
        finding["owner"] == "program" and finding["state"] == "possible" and not finding["holder"]
    ):
        return _is_of_test_body(finding)
    if finding["kind"] in ("host", "mmap", "object"):
        is_open = finding["bytes"] >= _LARGE_BYTES and finding["holder"] and finding["holder"]["shape"]
    else:
        is_open = finding["owner"] == "program"
    return bool(is_open) and finding["state"] != "released" and _is_of_test_body(finding)


def _leaks(changes: Any) -> list[Any]:
    """A block that was possibly lost, and now is lost, has failed an earlier test already."""
    suspects = [change for change in changes if _is_suspect(change)]
    host_count = sum(change["count"] for change in suspects if change["kind"] == "host")
    return [
        change for change in suspects if change["count"] > 0 and (change["kind"] != "host" or host_count > 0)
    ]


def _describe(finding: Any) -> str:
    lines = [f"{finding['count']} x {finding['kind']}, {finding['bytes']} B, from {finding['call']}"]
    read_listings()
    frames = [frame for frame in finding["stack"] if frame["file"] and is_users(frame["file"])]
    lines += [f"    {frame['function']}  {frame['file']}:{frame['line']}" for frame in frames[:_SHOWN_FRAMES]]
    holder = finding["holder"]
    if holder and holder["path"] and holder["path"] not in finding["explanation"]:
        lines.append(f"  Held by {holder['path']}.")
    return "\n".join([*lines, f"  {finding['explanation']}"])


class _Checker:
    def __init__(self) -> None:
        self._folder = tempfile.TemporaryDirectory(prefix="culeak-pytest.")
        self._last, self._next = (Path(self._folder.name, name) for name in ("last.db", "next.db"))
        self._counts_at_last: _Counts | None = None
        self._left_by_tests: set[tuple[int, int]] = set()

    def _is_last_outdated(self, counts: _Counts) -> bool:
        """Whether a comparison would show something that no stack can tell from the next test's doing."""
        if self._counts_at_last is None:
            return True
        sites = {
            site for site in counts if site[0] in (_USERS_BLOCKS, _FAILED_RELEASES)
        } | self._left_by_tests
        return any(counts.get(site, 0) != self._counts_at_last.get(site, 0) for site in sites)

    def _begin(self) -> _Counts:
        counts = _counts()
        if self._is_last_outdated(counts):
            gc.collect()
            _snapshot(self._last)
            counts = self._counts_at_last = _counts()
        return counts

    def _end(self, at_start: _Counts) -> list[Any]:
        if _risen(at_start, _counts()):
            gc.collect()
        risen = _risen(at_start, _counts())
        if not risen:
            return []
        _snapshot(self._next)
        changes = _changes(self._last, self._next)
        self._next.replace(self._last)
        self._counts_at_last = _counts()
        self._left_by_tests |= risen
        return _leaks(changes)

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_call(self, item: pytest.Item) -> Generator[None, None, None]:
        is_excused = item.get_closest_marker("culeak_skip")
        at_start = _counts() if is_excused else self._begin()
        try:
            yield
        except BaseException:
            self._left_by_tests |= _risen(at_start, _counts())
            raise
        if is_excused:
            self._left_by_tests |= _risen(at_start, _counts())
        elif leaks := self._end(at_start):
            pytest.fail("culeak: this test leaked\n" + "\n".join(map(_describe, leaks)), pytrace=False)

    def pytest_unconfigure(self) -> None:
        self._folder.cleanup()
