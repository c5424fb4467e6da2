"""What the benchmarks share: tools, timed runs and tables."""

import os
import platform
import resource
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache, partial
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
BENCH = ROOT / "bench"
CUDA = Path(os.environ.get("CUDA_HOME", "/usr/local/cuda"))

Figures = dict[str, float]


class Unmeasurable(Exception):
    """A program is missing or has failed. The message becomes a note under the table."""


@dataclass(frozen=True)
class Tool:
    name: str
    prefix: Sequence[str] = ()
    env: Mapping[str, str] = field(default_factory=dict)
    slow: bool = False
    follows_children: bool = True
    data_limit_bytes: int | None = None  # For each of its processes


@dataclass(frozen=True)
class Sample:
    seconds: float
    cpu_seconds: float
    peak_mib: float
    output: str
    status: int


NATIVE = Tool("native")
COMMAND = os.path.abspath(os.environ.get("CULEAK_COMMAND", ROOT / "build/bin/culeak"))
CULEAK = Tool("culeak", [COMMAND, "--"])
SAMPLED = Tool("sample", [COMMAND, "--sample", "--"])


def torch_python() -> str:
    if not (python := os.environ.get("CULEAK_TORCH_PYTHON")):
        raise Unmeasurable("CULEAK_TORCH_PYTHON names no Python with PyTorch")
    return python


@cache
def program(name: str, *flags: str) -> str:
    output = ROOT / "build/bench" / name
    output.parent.mkdir(parents=True, exist_ok=True)
    common = ["-O2", "-g", "-fomit-frame-pointer", "-pthread", f"-I{ROOT}/include"]
    subprocess.run(["cc", *common, BENCH / f"{name}.c", "-o", output, *flags], check=True)
    return str(output)


def measure(
    tool: Tool, command: Sequence[str], env: Mapping[str, str] | None = None, *, may_fail: bool = False
) -> Sample:
    """Times a whole command in a scratch folder. The peak is that of its largest process."""
    words = [*tool.prefix, *command]
    if not shutil.which(words[0]):
        raise Unmeasurable(f"{Path(words[0]).name} was not found")
    limit = tool.data_limit_bytes
    set_limit = partial(resource.setrlimit, resource.RLIMIT_DATA, (limit, limit)) if limit else None
    with tempfile.TemporaryDirectory() as folder, tempfile.TemporaryFile() as log:
        start = time.perf_counter()
        process = subprocess.Popen(
            words,
            cwd=folder,
            env={**os.environ, **(env or {}), **tool.env},
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=log,
            preexec_fn=set_limit,
        )
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - start
        process.returncode = os.waitstatus_to_exitcode(status)
        # Only the start is kept: a child's peak includes this process's own, and reports can be huge.
        log.seek(0)
        output = log.read(1 << 16).decode(errors="replace")
    if process.returncode != 0 and not may_fail:
        last_line = output.strip().rpartition("\n")[2][:100]
        raise Unmeasurable(f"it ended with status {process.returncode}: {last_line}")
    return Sample(
        seconds, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024, output, process.returncode
    )


def output_of(*command: str) -> str:
    """What a command prints, or nothing if it is missing."""
    try:
        return subprocess.run(command, capture_output=True, text=True, check=False).stdout.strip()
    except FileNotFoundError:
        return ""


def choose(names: Iterable[str], wanted: Sequence[str] | None) -> list[str]:
    known = list(names)
    if unknown := sorted(set(wanted or ()) - set(known)):
        sys.exit(f"unknown: {', '.join(unknown)}; choose from {', '.join(known)}")
    return [name for name in known if not wanted or name in wanted]


def describe_machine() -> str:
    lines = Path("/proc/cpuinfo").read_text().splitlines()
    models = [line.partition(":")[2].strip() for line in lines if line.startswith("model name")]
    cpu = models[0] if models else platform.machine()
    return f"{cpu}, {len(os.sched_getaffinity(0))} cores, {' '.join(platform.libc_ver())}"


def progress(message: str) -> None:
    print(message, file=sys.stderr, flush=True)


def print_table(title: str, header: Sequence[str], rows: Sequence[Sequence[str]]) -> None:
    """Prints Markdown that also lines up on a terminal."""
    if not rows:
        return
    widths = [max(map(len, column)) for column in zip(header, *rows, strict=True)]
    print(f"\n{title}\n")
    for row in (header, ["-" * width for width in widths], *rows):
        print("| " + " | ".join(cell.ljust(width) for cell, width in zip(row, widths, strict=True)) + " |")


def print_notes(notes: Sequence[str]) -> None:
    print()
    for note in notes:
        print(f"- {note}")
