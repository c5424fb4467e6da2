"""The check of `make lint` that includes point down."""

import subprocess
import sys

import pytest
from harness import ROOT


def check(folder, source, header):
    path = folder / source
    path.parent.mkdir(parents=True)
    path.write_text(f'#include <stdio.h>\n#include "{header}"\n')
    command = [sys.executable, ROOT / "scripts/check_includes.py", folder]
    return subprocess.run(command, capture_output=True, text=True, check=False)


@pytest.mark.parametrize(
    ("source", "header"),
    [
        ("report/a.c", "report/b.h"),
        ("report/a.c", "base/b.h"),
        ("record/a.c", "agent/ledger.h"),
        ("agent/agent.c", "agent/agent.h"),
        ("agent/scan/a.c", "agent/os/b.h"),
        ("agent/os/a.c", "model/b.h"),
    ],
)
def test_down_is_allowed(tmp_path, source, header):
    done = check(tmp_path, source, header)
    assert (done.returncode, done.stderr) == (0, "")


@pytest.mark.parametrize(
    ("source", "header", "reason"),
    [
        ("base/a.c", "model/b.h", "model is not below base"),
        ("record/a.c", "analysis/b.h", "analysis is not below record"),
        ("symbols/a.h", "capture/b.h", "capture is not below symbols"),
        ("import/a.c", "record/b.h", "record is not below import"),
        ("analysis/a.c", "agent/ledger.h", "only record and cli"),
        ("cli/a.c", "agent/agent.h", "only agent/ledger.h"),
        ("agent/os/a.c", "agent/agent.h", "agent.h is not below os"),
        ("agent/sites/a.c", "agent/heap/b.h", "heap is not below sites"),
        ("agent/attic/a.c", "agent/os/b.h", "attic has no floor"),
        ("base/a.c", "base/../cli/b.h", "by its path from src"),
    ],
)
def test_anything_else_is_named_with_its_line(tmp_path, source, header, reason):
    done = check(tmp_path, source, header)
    assert done.returncode == 1
    assert f"{source}:2: {header}: " in done.stderr and reason in done.stderr
