"""Blocks of any size get the script's frames when they are allocated beneath a call through ctypes."""

import sys

SCRIPT = """\
import ctypes
libc = ctypes.CDLL("libc.so.6")
for _ in range(50): libc.strdup(b"x" * 40)
for _ in range(60): libc.strdup(b"x" * 40)
for _ in range(70): libc.malloc(43)
"""


def script_lines(finding):
    return [frame["line"] for frame in finding["stack"] if (frame["file"] or "").endswith("calls.py")]


def test_each_line_has_its_own_small_blocks(culeak):
    (culeak.folder / "calls.py").write_text(SCRIPT)
    result = culeak.run("--all", "--", sys.executable, "calls.py")
    counts = {}
    for finding in result.findings(kind="host"):
        if finding["bytes"] in (41 * finding["count"], 43 * finding["count"]) and script_lines(finding):
            line = script_lines(finding)[0]
            counts[line] = counts.get(line, 0) + finding["count"]
    assert counts == {3: 50, 4: 60, 5: 70}, result.stderr
