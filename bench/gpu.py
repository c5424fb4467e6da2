"""The cost of CUDA calls and of a training step, natively and under each tool."""

import os
import re
import shutil
import sys
from collections import defaultdict
from collections.abc import Callable, Sequence
from statistics import median

import turns
from measure import (
    BENCH,
    CUDA,
    CULEAK,
    NATIVE,
    ROOT,
    SAMPLED,
    Figures,
    Tool,
    Unmeasurable,
    choose,
    describe_machine,
    measure,
    output_of,
    print_notes,
    print_table,
    progress,
)

SANITIZER = Tool(
    "compute-sanitizer",
    [
        shutil.which("compute-sanitizer") or f"{CUDA}/bin/compute-sanitizer",
        "--leak-check",
        "full",
        "--log-file",
        "sanitizer.log",
    ],
    slow=True,
)
HISTORY = Tool("torch-history")
WITH_HISTORY = """
import runpy, sys, torch
torch.cuda.memory._record_memory_history(stacks="python")
del sys.argv[0]
runpy.run_path(sys.argv[0], run_name="__main__")
"""
STEPS, SLOW_STEPS, SLOW_ROUNDS = 250, 20, 1
STEPS_PER_TURN = 2
CALL_SECONDS, CALL_SECONDS_PER_TURN = 2, 0.01
API_COST = str(ROOT / "build/cases/api_cost")
TRAIN = str(ROOT / "tests/gpu/cases/train.py")
METHODS = {
    "api_cost": f"Each call was timed for {CALL_SECONDS} s.",
    "train": f"train.py ran {STEPS} steps, or {SLOW_STEPS} under the tool marked *.",
    "api-turns": f"Live processes took {turns.TURNS} turns of {CALL_SECONDS_PER_TURN} s at each call.",
    "train-turns": f"Live processes took {turns.TURNS} turns of {STEPS_PER_TURN} steps.",
}
TARGETS = {
    "launch (us)": "1.02x",
    "kernel (us)": "1.02x",
    "malloc+free (us)": "1.3x",
    "async (us)": "1.8x",
    "train.py step (ms)": "1.15x; 1.08x",
    "train.py peak RSS (MiB)": "1.25x",
}


def call_times(output: str) -> Figures:
    return {f"{name} (us)": float(value) for name, value in re.findall(r"(\S+) ([\d.]+) us;", output)}


def step_time(output: str) -> Figures:
    if not (step := re.search(r"([\d.]+) ms/step", output)):
        raise Unmeasurable("it printed no step time")
    return {"train.py step (ms)": float(step[1])}


def api_cost(tool: Tool) -> Figures:
    return {} if tool is HISTORY else call_times(measure(tool, [API_COST, str(CALL_SECONDS)]).output)


def python_command(tool: Tool, *script: str) -> list[str]:
    python = os.environ.get("CULEAK_GPU_PYTHON", sys.executable)
    return [python, "-c", WITH_HISTORY, *script] if tool is HISTORY else [python, *script]


def train(tool: Tool) -> Figures:
    command = python_command(tool, TRAIN, "clean", str(SLOW_STEPS if tool.slow else STEPS))
    # Under compute-sanitizer the run can fail as it exits, after the steps have been timed.
    sample = measure(tool, command, may_fail=tool is SANITIZER)
    if sample.status:
        progress(f"train under {tool.name}: it ended with status {sample.status}")
    figures = {**step_time(sample.output), "train.py peak RSS (MiB)": sample.peak_mib}
    return figures if tool.slow else {**figures, "train.py whole command (s)": sample.seconds}


def api_turns(tools: Sequence[Tool]) -> dict[str, Figures]:
    words = [API_COST, str(CALL_SECONDS_PER_TURN), "on-request"]
    commands = {tool.name: [*tool.prefix, *words] for tool in tools if tool is not HISTORY}
    return turns.mean_figures(commands, "", call_times)


def train_turns(tools: Sequence[Tool]) -> dict[str, Figures]:
    script = str(BENCH / "train_on_request.py"), TRAIN
    commands = {tool.name: [*tool.prefix, *python_command(tool, *script)] for tool in tools}
    return turns.mean_figures(commands, str(STEPS_PER_TURN), step_time)


WORKLOADS: dict[str, Callable[[Tool], Figures]] = {"api_cost": api_cost, "train": train}
IN_TURNS = {"api-turns": api_turns, "train-turns": train_turns}


def compare(workload: str, tools: Sequence[Tool], rounds: int, notes: list[str]) -> list[list[str]]:
    WORKLOADS[workload](NATIVE)  # The first run pays for a cold file cache.
    values: dict[str, dict[str, list[float]]] = defaultdict(lambda: defaultdict(list))
    failed = set()
    for number in range(rounds):
        for tool in (NATIVE, *tools):
            if tool.name in failed or (tool.slow and number >= SLOW_ROUNDS):
                continue
            try:
                figures = WORKLOADS[workload](tool)
            except Unmeasurable as reason:
                if tool is NATIVE:
                    raise
                notes.append(f"{workload} under {tool.name}: {reason}")
                progress(notes[-1])
                failed.add(tool.name)
                continue
            progress(f"{workload}, round {number + 1} of {rounds}, {tool.name}: {figures}")
            for figure, value in figures.items():
                values[figure][tool.name].append(value)

    rows = []
    for figure, by_tool in values.items():
        native = median(by_tool[NATIVE.name])
        ratios = [
            f"{median(found) / native:.2f}x" if (found := by_tool[tool.name]) else "-" for tool in tools
        ]
        rows.append([figure, f"{native:.2f}", TARGETS.get(figure, ""), *ratios])
    return rows


def compare_in_turns(workload: str, tools: Sequence[Tool], rounds: int) -> list[list[str]]:
    times = []
    for number in range(rounds):
        times.append(IN_TURNS[workload]([tool for tool in (NATIVE, *tools) if not tool.slow]))
        progress(f"{workload}, round {number + 1} of {rounds}: {times[-1]}")

    rows = []
    for figure in times[0][NATIVE.name]:
        ratios = {
            name: f"{median(each[name][figure] / each[NATIVE.name][figure] for each in times):.2f}x"
            for name in times[0]
        }
        native = median(each[NATIVE.name][figure] for each in times)
        cells = [ratios.get(tool.name, "-") for tool in tools]
        rows.append([f"{figure}, in turns", f"{native:.2f}", TARGETS[figure], *cells])
    return rows


def run(workloads: Sequence[str] | None, tools: Sequence[str] | None, rounds: int) -> None:
    available = {tool.name: tool for tool in (CULEAK, SAMPLED, HISTORY, SANITIZER)}
    if other := os.environ.get("CULEAK_OTHER_COMMAND"):
        available["other"] = Tool("other", [os.path.abspath(other), "--"])
    chosen = [available[name] for name in choose(available, tools)]
    notes = [
        "sample is culeak --sample, and a second target is its own.",
        "torch-history is PyTorch's memory history, with Python stacks only.",
        f"The tool marked * had {SLOW_ROUNDS} round.",
    ]
    rows = []
    for workload in choose([*WORKLOADS, *IN_TURNS], workloads):
        try:
            if workload in IN_TURNS:
                rows += compare_in_turns(workload, chosen, rounds)
            else:
                rows += compare(workload, chosen, rounds, notes)
            notes.append(METHODS[workload])
        except Unmeasurable as reason:
            notes.append(f"{workload} was skipped: {reason}")

    gpu = output_of("nvidia-smi", "--id=0", "--query-gpu=name,driver_version", "--format=csv,noheader")
    print(f"{gpu or 'No GPU'}; {describe_machine()}; interleaved, median of {rounds}")
    names = [tool.name + "*" * tool.slow for tool in chosen]
    print_table("Over the native run", ["figure", "native", "target", *names], rows)
    print_notes(notes)
    if not rows:
        sys.exit("nothing could be measured")
