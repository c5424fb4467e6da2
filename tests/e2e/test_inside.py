"""culeak.start(), and `%%culeak` in a real kernel."""

import os
import re
import subprocess
import sys

import pytest
from harness import COMMAND
from jupyter_client.manager import KernelManager
from surroundings import PATIENCE_SECONDS, only_the_agent
from targets import ARM_ROOT

pytestmark = pytest.mark.skipif(
    bool(ARM_ROOT), reason="the Arm Python has no ipykernel, nor a way to start culeak"
)

ENVIRONMENT = {**os.environ, "PYTHONPATH": str(COMMAND.parents[1] / "lib/culeak/python")}

SCRIPT = """
import os, culeak
old = [bytes(1 << 20) for _ in range(10)]
for history in [], []:
    assert not culeak.is_running()
    culeak.start()
    culeak.start()
    assert culeak.is_running() and "TracerPid:\\t0" in open("/proc/self/status").read()
    for step in range(40):
        history.append(bytearray(1 << 20))
        culeak.mark("step")
    report = culeak.report("kept.db")
    print(report, report.outcome, [entry["parts"][0]["count"] for entry in report.data["entries"]])
    culeak.stop()
try:
    culeak.report()
except RuntimeError as error:
    print(error)
"""


def test_start_report_and_stop(culeak, tmp_path):
    (tmp_path / "app.py").write_text(SCRIPT)
    done = subprocess.run(
        [sys.executable, "app.py"], cwd=tmp_path, env=ENVIRONMENT, capture_output=True, text=True
    )
    assert (done.returncode, done.stderr) == (0, "")
    for text in (
        "Held by history[*]",
        'MiB per "step"',
        "app.py:10",
        "old[*] holds about 10.0 MiB",
        "fault [40]",
    ):
        assert done.stdout.count(text) == 2, f"{text}\n{done.stdout}"
    assert "no leaks" not in done.stdout and done.stdout.endswith("call culeak.start() first\n")
    assert "GROWING 1" in culeak.command("report", "kept.db").stdout


@only_the_agent
def test_under_culeak_it_reports_on_the_whole_run(culeak):
    code = "import culeak; culeak.start(); print(culeak.report()); culeak.stop(); print(culeak.is_running())"
    result = culeak.run(sys.executable, "-c", code)
    assert "(running, " in result.stdout and result.stdout.endswith("True\n"), result.stdout + result.stderr
    result.assert_clean()


@pytest.fixture
def run_cell(tmp_path):
    """Gives a cell's status, and all that it showed."""
    own_folders = {"IPYTHONDIR": str(tmp_path), "JUPYTER_RUNTIME_DIR": str(tmp_path)}
    manager = KernelManager(transport="ipc", connection_file=str(tmp_path / "k.json"), ip=str(tmp_path / "k"))
    manager.start_kernel(env={**ENVIRONMENT, **own_folders}, cwd=tmp_path)
    client = manager.client()

    def run(code):
        shown = []

        def show(message):
            content = message["content"]
            shown.append(
                content.get("text") or content.get("data", {}).get("text/plain") or content.get("ename", "")
            )

        reply = client.execute_interactive(code, output_hook=show, timeout=PATIENCE_SECONDS)
        print(code, "".join(shown), sep="\n")
        return reply["content"]["status"], "".join(shown)

    try:
        client.start_channels()
        client.wait_for_ready(PATIENCE_SECONDS)
        yield run
    finally:
        client.stop_channels()
        manager.shutdown_kernel(now=True)


SET_UP = """%load_ext culeak
class Table:
    def __init__(self, mib): self.data = bytearray(mib << 20)
    def __repr__(self): return "a table"
def fail():
    batch = bytearray(12 << 20)
    raise ValueError
older = bytearray(50 << 20)"""


@only_the_agent
def test_cells_in_a_kernel(run_cell):
    assert run_cell(SET_UP) == ("ok", "")

    _, text = run_cell(
        "%%culeak\nscratch = len(bytearray(1 << 26))\nkept = [bytearray(1 << 20) for n in range(20)]"
    )
    assert "left 20.0 MiB behind" in text and "In[2]:3  kept = [" in text and "Held by kept[*]" in text
    assert "older" not in text and "IPython" not in text

    _, text = run_cell("%%culeak\nTable(8)")
    assert text.startswith("a table") and "Held by Out[3].data" in text and "%reset -f out" in text

    _, text = run_cell("%%culeak\nmine = Table(4)\nmine")
    assert "Held by mine.data" in text and "4.0 MiB  Out[4]" in text

    status, text = run_cell("%%culeak\nfail()")
    assert status == "error" and "Held by the last traceback's batch in fail()" in text

    cures = re.findall("`(.*?)`", text)
    assert len(cures) == 3
    status, text = run_cell("\n".join(["%%culeak", "import asyncio; await asyncio.sleep(0)", *cures]))
    assert status == "ok" and "no line of this cell" in text and "IPython" not in text

    assert run_cell("import culeak; culeak.is_running()") == ("ok", "False")
