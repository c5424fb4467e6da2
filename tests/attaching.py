"""Starts programs without culeak, to be attached. Each says "ready", and ends well when its input does."""

import os
import select
import subprocess
from contextlib import contextmanager
from pathlib import Path

from harness import COMMAND
from surroundings import PATIENCE_SECONDS


def read_line(stream):
    is_ready = select.select([stream], [], [], PATIENCE_SECONDS)[0]
    return stream.readline().decode(errors="replace").strip() if is_ready else "nothing, for a long time"


class Served:
    def __init__(self, process):
        self.process, self.pid = process, process.pid

    def tell(self, line=""):
        self.process.stdin.write(f"{line}\n".encode())

    def hear(self):
        return read_line(self.process.stdout)

    def ask(self, line=""):
        self.tell(line)
        return self.hear()

    def read(self, name):
        return Path(f"/proc/{self.pid}/{name}").read_text()

    @property
    def has_agent(self):
        return "libculeak-agent" in self.read("maps")

    def threads(self, name="comm"):
        """That file of each thread, or "" for one that has just ended."""
        texts = []
        for task in Path(f"/proc/{self.pid}/task").glob("*"):
            try:
                texts.append((task / name).read_text().strip())
            except OSError:
                texts.append("")
        return texts

    def finish(self):
        """Checks that it ends well, and gives the rest of its output."""
        output, _ = self.process.communicate(timeout=PATIENCE_SECONDS)
        assert self.process.returncode == 0, f"status {self.process.returncode}: {output.decode()}"
        return output.decode()


@contextmanager
def started(*command, env=None, cwd=None):
    """Kills it afterwards, if it is still there."""
    with subprocess.Popen(
        list(map(str, command)),
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        bufsize=0,
        cwd=cwd,
        env={**os.environ, **{key: str(value) for key, value in (env or {}).items()}},
    ) as process:
        try:
            yield Served(process)
        finally:
            process.kill()


@contextmanager
def serving(*command, **options):
    with started(*command, **options) as served:
        said = []
        while (line := served.hear()) != "ready":
            said.append(line)
            assert served.process.poll() is None and len(said) < 100, "\n".join(said)
        yield served


@contextmanager
def attached(culeak, pid, *options, env=None):
    """Gives the command once it says that it is attached."""
    with started(COMMAND, "attach", *options, pid, cwd=culeak.folder, env=env) as command:
        line = command.hear()
        assert line.startswith("culeak: attached to"), line
        yield command
