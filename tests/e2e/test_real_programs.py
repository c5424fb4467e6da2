"""Real programs print, end and hold descriptors as they do alone, also beside other tools."""

import re
import subprocess

import pytest
from harness import PROGRAMS
from surroundings import long_test, need, need_to_work, only_the_agent, preloading

pytestmark = only_the_agent

PYTHON = "/usr/bin/python3"

GIT = """set -e; export GIT_CONFIG_GLOBAL=/dev/null GIT_AUTHOR_DATE=2020-01-01T00:00Z
export GIT_COMMITTER_DATE=$GIT_AUTHOR_DATE
git init -q -b trunk first; cd first; seq 5000 >numbers; git add .
git -c user.name=A -c user.email=a@example.com -c maintenance.auto=false commit -qm One
git repack -adq --threads=2; git clone -q --no-local . ../second; git -C ../second log --stat
git grep -c 77; git -c alias.files='!ls /proc/self/fd' files; git grep -q absent"""

GCC = f"""gcc -O2 -pipe {PROGRAMS}/host/surroundings.c -o program && cksum program && ./program
echo 'int broken(' | gcc -fsyntax-only -xc - 2>&1"""

NODE = """const {Worker} = require("worker_threads"), fs = require("fs");
let sum = 0;
for (let i = 0; i < 2e5; i++) sum += JSON.stringify({i}).length;
try { (function deeper() { deeper(); })(); } catch (error) { console.log(sum, error.name); }
console.log(require("child_process").execSync("ls /proc/self/fd").toString());
console.log(fs.readdirSync("/proc/self/fd"));
process.on("SIGUSR2", () => process.exit(4));
setInterval(() => {}, 1000);
new Worker("require('worker_threads').parentPort.postMessage(6 * 7)", {eval: true})
    .on("message", answer => { console.log(answer); process.kill(process.pid, "SIGUSR2"); });"""

R = """cat(sum(solve(diag(50) * 2)), tryCatch(stop("no"), error = conditionMessage), "\\n")
cat(system("ls /proc/self/fd", intern = TRUE), list.files("/proc/self/fd"), "\\n"); quit(status = 5)"""

PYTHON_SCRIPT = """import ctypes, multiprocessing, os, signal, subprocess, sys, threading
thread = threading.Thread(target=print, args=[ctypes.CDLL(None).abs(-5)]); thread.start(); thread.join()
child = multiprocessing.get_context("fork").Process(target=sys.exit, args=[9]); child.start(); child.join()
print(child.exitcode, subprocess.check_output(["ls", "/proc/self/fd"]), os.listdir("/proc/self/fd"))
try: signal.raise_signal(signal.SIGINT)
except KeyboardInterrupt: sys.exit(6)"""

# By the program that it needs: a command, and its status.
WORK = {
    "git": (["sh", "-c", GIT], 1),
    "gcc": (["sh", "-c", GCC], 1),
    "node": (["node", "-e", NODE], 4),
    "javac": (["java", "-XX:-UsePerfData", "-XX:TieredStopAtLevel=1", "Work"], 8),
    "Rscript": (["Rscript", "--vanilla", "-e", R], 5),
    PYTHON: ([PYTHON, "-c", PYTHON_SCRIPT], 6),
}
ALLOCATORS = ["jemalloc", "tcmalloc_minimal"]
QUICK_PAIRS = [
    ("git", "jemalloc"),
    (PYTHON, "jemalloc"),
    (PYTHON, "tcmalloc_minimal"),
    ("node", "tcmalloc_minimal"),
]
PAIRS = [(program, None) for program in WORK] + [
    pytest.param(program, allocator, marks=[] if (program, allocator) in QUICK_PAIRS else long_test)
    for program in WORK
    for allocator in ALLOCATORS
]

GDB = ["gdb", "-nx", "-q", "-batch", "-return-child-result", "-iex", "set debuginfod enabled off"]
GDB += ["-ex", "run", "--args"]
STRACE = ["strace", "-f", "-qq", "-o", "/dev/null"]


def run_alone(command, folder, timeout=300):
    folder.mkdir()
    return subprocess.run(
        command, cwd=folder, input="", capture_output=True, text=True, timeout=timeout, check=False
    )


@pytest.mark.parametrize(("program", "allocator"), PAIRS)
def test_behaves_as_it_does_alone(culeak, tmp_path, monkeypatch, program, allocator):
    need(program)
    if program == "javac":
        subprocess.run(["javac", "-d", tmp_path, PROGRAMS / "real/Work.java"], check=True)
        monkeypatch.setenv("CLASSPATH", str(tmp_path))
    command, status = WORK[program]
    command = [*(preloading(allocator) if allocator else []), *command]
    alone = run_alone(command, tmp_path / "alone")
    assert (alone.returncode, alone.stderr) == (status, "")
    watched = culeak.run("--no-capture", *command, input="", timeout=300)
    assert (watched.status, watched.stdout) == (status, alone.stdout), watched.stderr
    assert watched.stderr.startswith("culeak: ")
    assert watched.gaps == []


@pytest.mark.parametrize("tool", [GDB, STRACE], ids=["gdb", "strace"])
@pytest.mark.parametrize("outermost", ["tool", "culeak"])
def test_beside_a_tracer(culeak, build, tool, outermost):
    need_to_work(*tool)
    program = [build("host/worker.c"), "idle-thread", 20]
    result = culeak.run(*program, under=tool) if outermost == "tool" else culeak.run(*tool, *program)
    assert (result.status, "done\n" in result.stdout) == (3, True), result.stderr
    (pid,) = result.one("lose_early", verdict="leak", bytes=1000)["pids"]
    assert [process["gaps"] for process in result.report["processes"] if process["pid"] == pid][-1] == []


@pytest.mark.parametrize(
    "flags", ["-fsanitize=address", "-fsanitize=address -static-libasan", "-fsanitize=leak"]
)
def test_sanitized_program_keeps_its_own_checks(culeak, build, tmp_path, flags):
    command = [build("host/worker.c", *flags.split()), "idle-thread", "20"]
    alone = run_alone(command, tmp_path / "alone")
    if "1000 byte(s) leaked" not in alone.stderr:
        pytest.skip(f"LeakSanitizer does not work here: {alone.stderr}")
    result = culeak.run(*command)
    assert (result.status, result.stdout) == (alone.returncode, alone.stdout)
    assert "1000 byte(s) leaked" in result.stderr
    assert any("its own malloc" in gap for gap in result.gaps)
    assert result.blamed == []


def outcomes(log):
    """The counts and the failed tests in the output of CPython's suite."""
    return sorted(re.findall(r"^(?:Ran \d+ tests?|OK\b.*|FAILED\b.*|(?:FAIL|ERROR): .*)", log, re.MULTILINE))


@long_test
@pytest.mark.parametrize(
    "part", ["threading", "subprocess", "signal", "ctypes", "multiprocessing_fork", "multiprocessing_spawn"]
)
def test_cpythons_own_suite(culeak, tmp_path, part):
    if subprocess.run([PYTHON, "-c", "import test.test_signal"], check=False).returncode != 0:
        pytest.skip(f"{PYTHON} lacks its tests; Debian has them in libpython3.X-testsuite")
    command = [PYTHON, "-m", "test", "-v", f"test_{part}"]
    alone = run_alone(command, tmp_path / "alone", timeout=3600)
    watched = culeak.run("--no-capture", *command, input="", timeout=3600)
    assert outcomes(alone.stdout)
    assert (watched.status, outcomes(watched.stdout)) == (alone.returncode, outcomes(alone.stdout))
