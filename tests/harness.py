"""Builds test programs, runs the command and reads its JSON."""

import hashlib
import json
import os
import subprocess
from dataclasses import dataclass
from pathlib import Path

TESTS = Path(__file__).resolve().parent
ROOT = TESTS.parent
PROGRAMS = TESTS / "programs"
COMMAND = Path(os.environ.get("CULEAK_COMMAND", ROOT / "build/bin/culeak"))
CUDA = Path(os.environ.get("CUDA_HOME", "/usr/local/cuda"))
BLAMING = ("leak", "misuse", "growing")


class Builder:
    """Compiles a source under tests/programs, once for each set of flags."""

    def __init__(self, folder):
        self.folder = folder

    def __call__(self, source, *flags, name=None):
        source = PROGRAMS / source
        flags = [str(flag) for flag in flags]
        key = hashlib.sha256(repr((source, flags)).encode()).hexdigest()[:8]
        output = self.folder / key / (name or source.stem)
        if not output.exists():
            output.parent.mkdir(parents=True, exist_ok=True)
            compiler = "c++" if source.suffix == ".cpp" else "cc"
            common = ["-g", "-O1", "-pthread", "-D_GNU_SOURCE", f"-I{ROOT}/include", f"-I{PROGRAMS}"]
            subprocess.run([compiler, *common, source, "-o", output, *flags, "-ldl"], check=True)
        return output


@dataclass
class Result:
    status: int
    stdout: str
    stderr: str
    report: dict | None

    def findings(self, function=None, **fields):
        """The findings with these field values, and with `function` somewhere in their stack."""
        return [
            finding
            for finding in self.report["findings"]
            if all(finding[key] == value for key, value in fields.items())
            and (function is None or function in functions(finding["stack"]))
        ]

    def one(self, function=None, **fields):
        found = self.findings(function, **fields)
        assert len(found) == 1, f"{len(found)} findings match {function} {fields}:\n{self.stderr}"
        return found[0]

    @property
    def blamed(self):
        return [finding for finding in self.report["findings"] if finding["verdict"] in BLAMING]

    @property
    def gaps(self):
        return [gap for process in self.report["processes"] for gap in process["gaps"]]

    @property
    def limits(self):
        return [limit for process in self.report["processes"] for limit in process["limits"]]

    @property
    def entries(self):
        return self.report["entries"]

    def assert_clear(self):
        """Nothing is at fault, and nothing is in doubt."""
        assert self.report["outcome"] == "clear", self.stderr or self.stdout

    def assert_clean(self):
        assert not self.blamed, self.stderr
        assert not self.gaps, self.stderr


def functions(stack):
    """Function names without C++ parameter lists."""
    return [(frame["function"] or "").split("(")[0] for frame in stack]


def line_of(source, text):
    """The number of the only line of a test program that holds `text`."""
    lines = (PROGRAMS / source).read_text().splitlines()
    (number,) = [number for number, line in enumerate(lines, 1) if text in line]
    return number


def list_as_package(folder, package, *files):
    """Writes the list that pip leaves beside a package, where `package` is NAME-VERSION."""
    (folder / f"{package}.dist-info").mkdir(parents=True, exist_ok=True)
    names = [f"{package}.dist-info/RECORD", *files]
    (folder / names[0]).write_text("".join(f"{name},sha256=x,1\r\n" for name in names))


class Culeak:
    """Runs the command in a scratch folder."""

    def __init__(self, folder):
        self.folder = folder

    def command(self, *arguments, env=None, timeout=120, under=(), **options):
        """Runs `culeak ARGUMENTS` as given."""
        done = subprocess.run(
            [*under, COMMAND, *map(str, arguments)],
            cwd=self.folder,
            env={**os.environ, **{key: str(value) for key, value in (env or {}).items()}},
            capture_output=True,
            text=True,
            errors="replace",
            timeout=timeout,
            check=False,
            **options,
        )
        return Result(done.returncode, done.stdout, done.stderr, None)

    def reporting(self, verb, *arguments, **options):
        """Runs `culeak VERB --json FILE ARGUMENTS` and reads the report."""
        path = self.folder / "report.json"
        path.unlink(missing_ok=True)
        result = self.command(verb, "--json", path, *arguments, **options)
        assert path.exists(), f"no report; status {result.status}:\n{result.stderr}"
        result.report = json.loads(path.read_text())
        return result

    def run(self, *arguments, **options):
        return self.reporting("run", *arguments, **options)
