"""Times training steps in several live processes that take short turns.

A shared machine's speed drifts by a third within seconds, which swamps a comparison of whole runs.
"""

import subprocess
import tempfile
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from statistics import mean

from measure import Unmeasurable

TURNS, STEPS_PER_TURN = 30, 8


def answer(name: str, process: "subprocess.Popen[str]") -> str:
    if not (process.stdout and (line := process.stdout.readline())):
        raise Unmeasurable(f"the {name} process ended early")
    return line


def step_times(commands: Mapping[str, Sequence[str]]) -> dict[str, float]:
    """Each command runs train_on_request.py. Returns their mean steps, in milliseconds."""
    times: dict[str, list[float]] = {name: [] for name in commands}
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
                print(STEPS_PER_TURN, file=process.stdin, flush=True)
                times[name].append(float(answer(name, process)))
    return {name: mean(values) for name, values in times.items()}
