"""The agent's sample of every site, taken as the program stops working. These read the ledger itself."""

import os
import subprocess
import sys

import pytest
from harness import COMMAND, ROOT

pytest_plugins = ["standin_driver"]

AGENT = COMMAND.parent.parent / "lib/culeak/libculeak-agent.so"


@pytest.fixture
def samples(build, tmp_path):
    """Runs a command, and gives for each process the (count, bytes) of its sites, or None with no sample."""
    reader = build("host/ledger_shutdown.c", f"-I{ROOT}/src")

    def read(ledger):
        lines = subprocess.check_output([reader, ledger], text=True).splitlines()
        if not lines:
            return None
        assert lines[0] == "shutdown 1"
        return [tuple(map(int, line.split())) for line in lines[1:]]

    def run(*command, env=None):
        variables = {**os.environ, **(env or {}), "LD_PRELOAD": str(AGENT), "CULEAK_LEDGERS": str(tmp_path)}
        subprocess.run(command, env=variables, check=True)
        return [read(ledger) for ledger in tmp_path.glob("*.ledger")]

    return run


@pytest.mark.parametrize("ending", ["return", "exit"])
def test_it_comes_after_the_programs_work_and_before_exit_handlers(samples, build, ending):
    (totals,) = samples(build("host/shutdown.c"), ending)
    assert (10, 1000) in totals
    assert (10, 10000) not in totals


def test_an_ending_that_frees_nothing_has_none(samples, build):
    assert samples(build("host/shutdown.c"), "_exit") == [None]


def test_a_forked_child_has_its_own(samples, build):
    assert sorted((10, 1000) in totals for totals in samples(build("host/shutdown.c"), "fork")) == [
        False,
        True,
    ]


# A lock is one small block from malloc, so no large block is freed before these.
LOCKS = "import _thread, sys\n"
PILE = "pile = [_thread.allocate_lock() for _ in range(7777)]"


@pytest.mark.skipif(sys.version_info >= (3, 13), reason="a lock no longer has a block of its own")
@pytest.mark.parametrize(
    ("script", "is_held"),
    [
        (PILE, True),
        (f"{PILE}\nsys.exit()", True),
        (f"{PILE}\ndel pile", False),
        (f"def main():\n    {PILE}\nmain()", False),
    ],
    ids=["global", "sys.exit", "del", "local"],
)
def test_pythons_comes_before_globals_are_cleared(samples, script, is_held):
    (totals,) = samples(sys.executable, "-S", "-c", LOCKS + script)
    assert any(count == 7777 for count, _ in totals) == is_held


def test_pythons_has_the_first_large_block_to_go(samples):
    (totals,) = samples(sys.executable, "-S", "-c", "pile = [bytearray(9999) for _ in range(77)]")
    assert (77, 770000) in totals


def test_pythons_has_what_a_finaliser_gives_back_to_the_driver(samples, gpu):
    script = """
import ctypes
cuda, context = ctypes.CDLL("libcuda.so.1"), ctypes.c_void_p()
cuda.cuInit(0), cuda.cuDevicePrimaryCtxRetain(ctypes.byref(context), 0), cuda.cuCtxSetCurrent(context)
class Buffer(ctypes.c_void_p):
    def __del__(self, free=cuda.cuMemFree_v2): free(self)
pile = [Buffer() for _ in range(7)]
for buffer in pile: cuda.cuMemAlloc_v2(ctypes.byref(buffer), ctypes.c_size_t(11111))
"""
    (totals,) = samples(sys.executable, "-S", "-c", script, env=gpu.environment())
    assert (7, 77777) in totals


@pytest.mark.parametrize(("ending", "verdict"), [("", "growing"), ("atexit._run_exitfuncs()", "held")])
def test_what_pythons_exit_handlers_free_was_held_to_the_end(culeak, ending, verdict):
    (culeak.folder / "cache.py").write_text(
        "import atexit, time\n"
        "cache = []\n"
        "atexit.register(cache.clear)\n"
        "for _ in range(60):\n"
        "    cache.append(bytearray(1 << 20))\n"
        "    until = time.process_time() + 0.01\n"
        "    while time.process_time() < until: pass\n"
        f"{ending}\n"
    )
    largest = max(culeak.run(sys.executable, "cache.py").findings(kind="host"), key=lambda f: f["bytes"])
    assert (largest["verdict"], largest["state"]) == (verdict, "released")
