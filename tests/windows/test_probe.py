"""culeak-probe.exe under Wine, with a stand-in for the driver. `make test-windows` runs these."""

import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest
from harness import ROOT

HERE = Path(__file__).resolve().parent
BUILD = ROOT / "build/windows"
WINE = {
    **os.environ,
    "WINEPREFIX": str(BUILD / "wine"),
    "WINEDEBUG": "-all",
    "WINEDLLOVERRIDES": "mscoree,mshtml=",
}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("windows")
    shutil.copy(BUILD / "culeak-probe.exe", folder)
    for tool, *words in (
        ("windres", HERE / "nvcuda.rc", "version.o"),
        ("gcc", "-O0", "-shared", HERE / "nvcuda.c", "version.o", "-o", "nvcuda.dll"),
    ):
        subprocess.run([f"x86_64-w64-mingw32-{tool}", *words], cwd=folder, check=True)
    yield folder
    subprocess.run(["wineserver", "--wait"], env=WINE, check=True)


def run_probe(folder, *words, fault=""):
    """Output goes to files, since Wine's services would keep a pipe open."""
    with (folder / "probe.log").open("wb") as log, (folder / "errors.log").open("wb") as errors:
        command, env = ["wine", "culeak-probe.exe", *words], {**WINE, "STANDIN_FAULT": fault}
        return subprocess.run(command, cwd=folder, env=env, stdout=log, stderr=errors, timeout=300).returncode


@pytest.fixture
def probe(folder, culeak):
    def probe(*words, fault=""):
        assert run_probe(folder, *words, fault=fault) == 0
        return culeak.reporting("explain", "--error-exitcode=9", "--fail-on=doubt,gap", folder / "probe.log")

    return probe


def bytes_per_cycle(result):
    return sum(finding["growth"]["bytes_per_cycle"] for finding in result.findings(verdict="upstream"))


@pytest.mark.parametrize(
    "words", [["context"], ["reset"], ["context", "--cycles", "1000"], ["context", "--cycles=10"]]
)
def test_what_each_context_loses(folder, probe, words):
    result = probe(*words, fault="context")
    assert "result 5720 bytes in 2.0 blocks per cycle" in (folder / "probe.log").read_text()
    assert (result.status, bytes_per_cycle(result), result.gaps) == (9, pytest.approx(5720), [])
    assert f'nvcuda.dll grows by 5,720 B per "{words[0]}"' in result.stdout


def test_the_report_for_nvidia(folder, culeak, probe):
    probe("context", fault="context")
    issue = culeak.command("explain", "--format=issue", folder / "probe.log").stdout
    for words in "560.94", "12.6", "Stand-in GPU", "`cuCtxCreate`", "culeak-probe.exe context --cycles 20":
        assert words in issue
    assert "**4,096 B per cycle**" in issue and "**1,624 B per cycle**" in issue

    listing = subprocess.check_output(["x86_64-w64-mingw32-objdump", "-pd", folder / "nvcuda.dll"], text=True)
    base = int(re.search(r"^ImageBase\s+(\w+)", listing, re.M)[1], 16)
    code = re.search(r"<make_context>:\n(.*?)\n\n", listing, re.S)[1]
    innermost = [re.search(r"nvcuda.dll\+(\w+)", stack)[1] for stack in issue.split("```text")[1:]]
    assert len(innermost) == 2 and all(f"{base + int(offset, 16):x}:" in code for offset in innermost)


@pytest.mark.parametrize(("fault", "size"), [("tiny", 8), ("unseen", 300)])
def test_a_loss_that_is_small_or_has_no_stack(probe, fault, size):
    assert bytes_per_cycle(probe("context", fault=fault)) == pytest.approx(size)


@pytest.mark.parametrize(
    ("name", "fault"), [("context", ""), ("reset", ""), ("init", "context"), ("context", "cache")]
)
def test_the_clean_twin(folder, probe, name, fault):
    result = probe(name, fault=fault)
    assert "result 0 bytes in 0.0 blocks per cycle" in (folder / "probe.log").read_text()
    assert (result.status, result.report["outcome"]) == (0, "clear")
    assert 2_000_000 <= sum(finding["bytes"] for finding in result.findings(owner="nvidia")) < 2_100_000


def test_a_failure_is_no_all_clear(folder, culeak, tmp_path):
    shutil.copy(folder / "culeak-probe.exe", tmp_path)
    for place, words in (folder, "cuInit returned error 100"), (tmp_path, "nvcuda.dll could not be loaded"):
        assert run_probe(place, "context", fault="failure") == 125
        assert words in (place / "errors.log").read_text()
        assert words in culeak.reporting("explain", place / "probe.log").gaps[0]


@pytest.mark.parametrize("words", [[], ["stream"], ["context", "--cycles", "3"], ["context", "20"]])
def test_a_bad_command_line(folder, words):
    assert run_probe(folder, *words) == 125
    assert "Usage" in (folder / "errors.log").read_text()
