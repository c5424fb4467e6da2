"""What a snapshot and a diff of a PyTorch server cost."""

import subprocess
import tempfile
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from statistics import median

from measure import (
    BENCH,
    COMMAND,
    CULEAK,
    NATIVE,
    SAMPLED,
    Figures,
    Tool,
    choose,
    describe_machine,
    measure,
    print_notes,
    print_table,
    progress,
    torch_python,
)
from turns import answer


def status_mib(pid: int, field: str) -> float:
    return int(Path(f"/proc/{pid}/status").read_text().partition(f"{field}:")[2].split()[0]) / 1024


def longest_stall(server: "subprocess.Popen[str]") -> float:
    print(file=server.stdin, flush=True)
    return float(answer("server", server))


def snapshot(server: "subprocess.Popen[str]", path: str) -> Figures:
    """The command that runs the server writes the capture, and the one that asks for it reports."""
    longest_stall(server)
    Path(f"/proc/{server.pid}/clear_refs").write_text("5")  # Resets the peak.
    sample = measure(NATIVE, [COMMAND, "snapshot", "-o", path, str(server.pid)])
    return {
        "snapshot (s)": sample.seconds,
        "snapshot, peak RSS (MiB)": sample.peak_mib + status_mib(server.pid, "VmHWM"),
        "snapshot, stall (s)": longest_stall(server),
        "capture (MiB)": Path(path).stat().st_size / 2**20,
    }


def figures_of(tool: Tool) -> Figures:
    command = [*tool.prefix, torch_python(), str(BENCH / "torch_job.py"), "serve"]
    pipe = subprocess.PIPE
    with (
        tempfile.TemporaryDirectory() as folder,
        subprocess.Popen(
            command, cwd=folder, stdin=pipe, stdout=pipe, stderr=subprocess.DEVNULL, text=True
        ) as server,
    ):
        answer("server", server)
        before, after = f"{folder}/before.db", f"{folder}/after.db"
        first, second = snapshot(server, before), snapshot(server, after)
        diff = measure(NATIVE, [COMMAND, "diff", before, after])
    figures = {name: max(value, second[name]) for name, value in first.items()}
    return {**figures, "diff (s)": diff.seconds, "diff, peak RSS (MiB)": diff.peak_mib}


def run(tools: Sequence[str] | None, rounds: int) -> None:
    available = {tool.name: tool for tool in (CULEAK, SAMPLED)}
    chosen = choose(available, [name for name in tools or () if name in available])
    values: dict[str, dict[str, list[float]]] = defaultdict(lambda: defaultdict(list))
    for number in range(rounds):
        progress(f"server: round {number + 1} of {rounds}")
        for name in chosen:
            for figure, value in figures_of(available[name]).items():
                values[figure][name].append(value)
    print(f"{describe_machine()}; interleaved, median of {rounds}")
    rows = [[figure, *(f"{median(each[name]):.2f}" for name in chosen)] for figure, each in values.items()]
    print_table("A PyTorch server", ["figure", *chosen], rows)
    print_notes(["A snapshot's figures are the worse of two. Its peak is the sum of both culeak commands'."])
