"""Times work in several live processes that take short turns.

A shared machine's speed drifts by a third within seconds, which swamps a comparison of whole runs.
"""

import subprocess
import tempfile
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack
from statistics import mean

from measure import Figures, Unmeasurable

TURNS = 150


def answer(name: str, process: "subprocess.Popen[str]") -> str:
    if not (process.stdout and (line := process.stdout.readline())):
        raise Unmeasurable(f"the {name} process ended early")
    return line


def mean_figures(
    commands: Mapping[str, Sequence[str]], request: str, parse: Callable[[str], Figures]
) -> dict[str, Figures]:
    """Each command prints a line when it is ready, and a line of figures for each request."""
    turns: dict[str, list[Figures]] = {name: [] for name in commands}
    with ExitStack() as stack:
        folder = stack.enter_context(tempfile.TemporaryDirectory())
        processes = {
            name: stack.enter_context(
                subprocess.Popen(
                    words,
                    cwd=folder,
                    stdin=subprocess.PIPE,
                    stdout=subprocess.PIPE,
                    stderr=subprocess.DEVNULL,
                    text=True,
                )
            )
            for name, words in commands.items()
        }
        for name, process in processes.items():
            answer(name, process)
        for _ in range(TURNS):
            for name, process in processes.items():
                print(request, file=process.stdin, flush=True)
                turns[name].append(parse(answer(name, process)))
    return {
        name: {figure: mean(turn[figure] for turn in taken) for figure in taken[0]}
        for name, taken in turns.items()
    }
