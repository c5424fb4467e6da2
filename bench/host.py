"""The host workloads, natively and under each tool."""

import math
import re
import shutil
import subprocess
import sys
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from statistics import median

from measure import (
    BENCH,
    CUDA,
    CULEAK,
    NATIVE,
    SAMPLED,
    Sample,
    Tool,
    Unmeasurable,
    choose,
    describe_machine,
    measure,
    output_of,
    print_notes,
    print_table,
    program,
    progress,
    torch_python,
)

SLOW_TOOL_DIVISOR = 10
START_UP = "start-up"
TRUE = shutil.which("true") or "true"


@dataclass(frozen=True)
class Workload:
    name: str
    target: float
    sampled_target: float | None
    command: Callable[[str], list[str]]
    first_size: int | None  # None when the work cannot be scaled
    env: Mapping[str, str] = field(default_factory=dict)
    works_in_child: bool = False
    times_itself: bool = False  # Only the part that it prints the time of counts
    seconds: float | None = None  # Its own native length, too long for the slow tools


@dataclass
class Series:
    tool: Tool
    size: int
    rounds: int
    samples: list[Sample] = field(default_factory=list)

    def seconds(self) -> float:
        return median(sample.seconds for sample in self.samples)

    def cpu_seconds(self) -> float:
        return median(sample.cpu_seconds for sample in self.samples)

    def peak_mib(self) -> float:
        return median(sample.peak_mib for sample in self.samples)


def nvrtc(compiles: str) -> list[str]:
    if not (CUDA / "include/nvrtc.h").exists():
        raise Unmeasurable("it needs the CUDA toolkit")
    flags = [f"-I{CUDA}/include", f"-L{CUDA}/lib64", f"-Wl,-rpath,{CUDA}/lib64", "-lnvrtc"]
    return [program("nvrtc", *flags), compiles]


def compiler(copies: str) -> list[str]:
    return ["g++", "-std=c++17", "-O2", "-S", f"-DCOPIES={copies}", f"{BENCH}/heavy.cpp"]


def pyjson(rounds: str) -> list[str]:
    return [sys.executable, f"{BENCH}/pyjson.py", rounds]


def torch_job(steps: str) -> list[str]:
    return [torch_python(), f"{BENCH}/torch_job.py", "train", steps]


def loader(_size: str) -> list[str]:
    return [torch_python(), f"{BENCH}/loader.py"]


def pytest_suite(_size: str) -> list[str]:
    if subprocess.run([torch_python(), "-c", "import pytest"], capture_output=True, check=False).returncode:
        raise Unmeasurable("PyTorch's Python has no pytest")
    return [torch_python(), f"{BENCH}/pytest_suite.py"]


WORKLOADS = [
    Workload("churn", 2.0, 1.15, lambda n: [program("churn"), "1", n], 2_000_000),
    Workload("churn-16", 2.0, None, lambda n: [program("churn"), "16", n], 200_000),
    Workload("pyjson", 1.6, 1.15, pyjson, 8, {"PYTHONMALLOC": "malloc"}),
    Workload("nvrtc", 1.3, None, nvrtc, 2),
    Workload("live", 2.3, 1.15, lambda n: [program("live"), n], 5_000_000),
    Workload("live-shuffled", 2.5, None, lambda n: [program("live"), n, "shuffle"], 5_000_000),
    Workload("compiler", 1.5, None, compiler, 1, works_in_child=True),
    Workload("perl", 1.8, None, lambda n: ["perl", f"{BENCH}/words.pl", n], 8),
    Workload("import-torch", 1.4, 1.15, lambda _: [torch_python(), "-c", "import torch"], None),
    Workload("loader", 1.5, 1.2, loader, None, works_in_child=True, times_itself=True),
    Workload("pytest", 1.5, None, pytest_suite, None),
    Workload("torch-job", 1.2, 1.1, torch_job, 100, seconds=25),
]


def all_tools() -> list[Tool]:
    lsan = output_of("cc", "-print-file-name=liblsan.so") + " " + program("lsan_start", "-shared", "-fPIC")
    complete = "exitcode=0:fast_unwind_on_malloc=0:malloc_context_size=256"
    return [
        CULEAK,
        SAMPLED,
        Tool("lsan", env={"LD_PRELOAD": lsan, "LSAN_OPTIONS": "exitcode=0"}),
        Tool("lsan-full", env={"LD_PRELOAD": lsan, "LSAN_OPTIONS": complete}, slow=True),
        # On churn-16, heaptrack's interpreter grows until the machine has no memory left.
        Tool("heaptrack", ["heaptrack"], slow=True, follows_children=False, data_limit_bytes=4 << 30),
        Tool("valgrind", ["valgrind", "-q", "--leak-check=full", "--trace-children=yes"], slow=True),
    ]


def run_once(workload: Workload, tool: Tool, size: int) -> Sample:
    sample = measure(tool, workload.command(str(size)), workload.env)
    if not workload.times_itself:
        return sample
    if not (timed := re.search(r"([\d.]+) s timed", sample.output)):
        raise Unmeasurable("it printed no time")
    return replace(sample, seconds=float(timed[1]))


def size_for_length(workload: Workload, seconds: float) -> int:
    """From two short runs, whose difference leaves start-up out."""
    size = workload.first_size or 1
    start_up = min(run_once(workload, NATIVE, 0).seconds for _ in range(2))
    each = max(run_once(workload, NATIVE, size).seconds - start_up, start_up / 10) / size
    return max(size, round((seconds - start_up) / each))


def calibrate(workload: Workload, seconds: float) -> int:
    """A size whose native run takes at least `seconds`. This also warms the file cache."""
    if workload.seconds:
        return size_for_length(workload, workload.seconds)
    size = workload.first_size or 1
    while True:
        # One run that a busy machine slowed would pass a size that is too small.
        taken = min(run_once(workload, NATIVE, size).seconds for _ in range(3))
        # The margin keeps the later, quicker runs above the mark too.
        if workload.first_size is None or taken >= 1.35 * seconds:
            return size
        size = math.ceil(size * 1.5 * seconds / taken)


def compare(
    workload: Workload, tools: Sequence[Tool], rounds: int, seconds: float, notes: list[str]
) -> tuple[list[str], list[str], list[str]]:
    """The workload's rows in the tables of time, of processor time and of memory."""
    size = calibrate(workload, seconds)
    small = max(1, size // SLOW_TOOL_DIVISOR)
    slow_rounds = rounds if workload.first_size else 1
    runs = {}
    for tool in tools:
        if workload.works_in_child and not tool.follows_children:
            notes.append(f"{workload.name}: {tool.name} does not follow child processes.")
        elif workload.seconds and tool.slow:
            notes.append(f"{workload.name}: it is too long for {tool.name}.")
        else:
            runs[tool.name] = Series(tool, small, slow_rounds) if tool.slow else Series(tool, size, rounds)
    native = {each: Series(NATIVE, each, rounds) for each in (size, *(run.size for run in runs.values()))}

    for number in range(rounds):
        progress(f"{workload.name}: round {number + 1} of {rounds}")
        for series in (*native.values(), *runs.values()):
            if number >= series.rounds:
                continue
            try:
                series.samples.append(run_once(workload, series.tool, series.size))
            except Unmeasurable as reason:
                if series.tool is NATIVE:
                    raise
                notes.append(f"{workload.name} under {series.tool.name}: {reason}")
                del runs[series.tool.name]

    if any(run.tool.slow for run in runs.values()):
        less = f"size {small:,} ({native[small].seconds():.2f} s natively)" if small < size else "one round"
        notes.append(f"{workload.name}: the tools marked * had {less}.")
    if workload.times_itself:
        notes.append(f"{workload.name}: its time is of the part that it times itself; the rest is of all.")
    targets = "; ".join(f"{target}x" for target in (workload.target, workload.sampled_target) if target)
    times = [workload.name, f"{size:,}", f"{native[size].seconds():.2f} s", targets]
    cpus = [workload.name, f"{native[size].cpu_seconds():.2f} s"]
    peaks = [workload.name, f"{native[size].peak_mib():.0f}"]
    for tool in tools:
        run = runs.get(tool.name)
        times.append(f"{run.seconds() / native[run.size].seconds():.2f}x" if run else "-")
        cpus.append(f"{run.cpu_seconds() / native[run.size].cpu_seconds():.2f}x" if run else "-")
        peaks.append(
            f"{run.peak_mib():.0f} ({run.peak_mib() / native[run.size].peak_mib():.2f}x)" if run else "-"
        )
    return times, cpus, peaks


def start_up(tool: Tool, rounds: int, notes: list[str]) -> str:
    try:
        return f"{median(measure(tool, [TRUE]).seconds for _ in range(rounds)) * 1000:.1f} ms"
    except Unmeasurable as reason:
        notes.append(f"{START_UP} under {tool.name}: {reason}")
        return "-"


def run(workloads: Sequence[str] | None, tools: Sequence[str] | None, rounds: int, seconds: float) -> None:
    workloads = choose([*(workload.name for workload in WORKLOADS), START_UP], workloads)
    available = {tool.name: tool for tool in all_tools()}
    chosen = [available[name] for name in choose(available, tools)]
    notes = [
        "sample is culeak --sample, and a second target is its own.",
        "lsan is LeakSanitizer's default mode, and lsan-full takes complete stacks.",
        "heaptrack's separate analysis is not counted, and its processes are limited to 4 GiB each.",
        "Peak RSS is the largest process's, and never reads below this script's own.",
    ]
    times, cpus, peaks = [], [], []
    for workload in WORKLOADS:
        if workload.name not in workloads:
            continue
        try:
            time_row, cpu_row, peak_row = compare(workload, chosen, rounds, seconds, notes)
        except Unmeasurable as reason:
            notes.append(f"{workload.name} was skipped: {reason}")
            continue
        times.append(time_row)
        cpus.append(cpu_row)
        peaks.append(peak_row)
    if START_UP in workloads:
        native, *others = (start_up(tool, rounds, notes) for tool in (NATIVE, *chosen))
        times.append([f"{START_UP} (true)", "", native, "30 ms", *others])

    names = [tool.name + "*" * tool.slow for tool in chosen]
    print(f"{describe_machine()}; interleaved, median of {rounds}")
    print_table("Whole command over the native run", ["workload", "size", "native", "target", *names], times)
    print_table("Processor time of all its processes", ["workload", "native", *names], cpus)
    print_table("Peak RSS in MiB", ["workload", "native", *names], peaks)
    print_notes(notes)
