"""Valgrind's and compute-sanitizer's command lines, and CTest's memcheck step."""

import re
import shutil
import subprocess

import pytest
from harness import COMMAND

VALGRIND = """--tool=memcheck --leak-check=full --show-leak-kinds=definite,possible --show-reachable=no
    --errors-for-leak-kinds=definite --keep-debuginfo=yes --num-callers=30 --trace-children=yes
    --track-origins=yes --gen-suppressions=no -q -s"""
SANITIZER = """--tool=memcheck --leak-check=full --print-limit=0 --print-level=info --save=saved.db
    --check-exit-code=yes --check-device-heap=yes --flush-to-disk=yes --target-processes=all
    --show-backtrace=host --num-callers-host=9 --prefix=x --demangle=full --report-api-errors=no
    --require-cuda-init=no --launch-timeout=60 --padding=32 --kernel-name=kns --xml"""


@pytest.fixture
def leak(build):
    return build("host/leak.c")


@pytest.mark.parametrize("flags", [VALGRIND, SANITIZER], ids=["valgrind", "sanitizer"])
@pytest.mark.parametrize("separator", ["=", " "], ids=["joined", "separate"])
def test_existing_command_lines(culeak, leak, flags, separator):
    words = f"{flags} --error-exitcode=9".replace("=", separator).split()
    result = culeak.run(*words, leak, 0)
    assert (result.status, result.one(verdict="leak")["bytes"]) == (9, 1000)
    assert result.stderr.count("invalid accesses") == 1
    assert "ERROR SUMMARY: 1 error" in result.stderr
    assert culeak.run(*words, leak, 3, "clean").status == 3


@pytest.mark.parametrize("tool", ["racecheck", "initcheck", "synccheck", "helgrind", "massif"])
def test_other_tools_are_refused(culeak, tool):
    result = culeak.command("--tool", tool, "touch", "ran")
    assert result.status == 125
    assert f"cannot stand in for {tool}" in result.stderr
    assert not (culeak.folder / "ran").exists()


@pytest.mark.parametrize(
    "flag", ["--leak-check=maybe", "--num-callers=lots", "--show-leak-kinds=some", "--log-file=no/such"]
)
def test_bad_values_are_refused(culeak, flag):
    result = culeak.command(flag, "true")
    assert result.status == 125
    assert flag.split("=")[1] in result.stderr


def test_log_file(culeak, leak):
    result = culeak.run("--log-file=check.%p.log", leak, 0)
    assert result.stderr == ""
    assert (
        "forget_buffer" in (culeak.folder / f"check.{result.report['processes'][0]['pid']}.log").read_text()
    )


def test_quiet_prints_only_what_needs_fixing(culeak, leak):
    assert culeak.run("-q", leak, 0, "clean").stderr == ""
    assert "forget_buffer" in culeak.run("-q", leak, 0).stderr
    (culeak.folder / "rules").write_text("leak:forget_buffer\n")
    assert "suppressed 1 finding" in culeak.run("-q", "--suppressions=rules", leak, 0).stderr


def test_leak_kinds(culeak, build):
    mixed = build("logs/mixed.cpp", "-O0")
    (culeak.folder / "rules").write_text("leak:lose_\nleak:fill\n")
    assert culeak.run("--error-exitcode=9", "--errors-for-leak-kinds=none", mixed).status == 0
    for kinds, status in ("definite,possible", 0), ("all", 9):
        options = ["--error-exitcode=9", f"--errors-for-leak-kinds={kinds}", "--suppressions=rules"]
        assert culeak.run(*options, mixed).status == status
    assert "keep_table" not in culeak.run("--show-leak-kinds=definite", mixed).stderr
    assert "keep_table" in culeak.run("--show-leak-kinds=all", mixed).stderr


def test_html_beside_json(culeak, leak):
    assert culeak.run("--html", "report.html", leak, 0).blamed
    assert "forget_buffer" in (culeak.folder / "report.html").read_text()


@pytest.mark.parametrize(
    ("kind", "options"), [("Valgrind", ""), ("CudaSanitizer", ""), ("Valgrind", "--no-capture")]
)
def test_ctest_counts_the_leaks(tmp_path, build, leak, kind, options):
    (tmp_path / "CMakeLists.txt").write_text(f"""
        cmake_minimum_required(VERSION 3.16)
        project(user NONE)
        include(CTest)
        add_test(NAME clean COMMAND "{leak}" 0 clean)
        add_test(NAME leaky COMMAND "{build("logs/mixed.cpp", "-O0")}")
        add_test(NAME killed COMMAND "{build("host/endings.c")}" kill clean)
    """)
    settings = [f"-DMEMORYCHECK_COMMAND={COMMAND}", f"-DMEMORYCHECK_TYPE={kind}"]
    settings += [f"-DMEMORYCHECK_COMMAND_OPTIONS={options}"]
    subprocess.run(
        ["cmake", "-S", ".", "-B", "build", *settings], cwd=tmp_path, check=True, capture_output=True
    )
    output = subprocess.run(
        ["ctest", "-T", "memcheck"], cwd=tmp_path / "build", capture_output=True, text=True
    ).stdout
    assert dict(re.findall(r"MemCheck: #\d: (\w+) \.+ +Defects: (\d+)", output)) == {
        "leaky": "3",
        "killed": "1",
    }
    assert re.search(r"^Memory leak - 3$", output, re.I | re.M), output


def test_a_plain_log_file_gets_culeaks_report_alone(culeak, leak):
    culeak.run("--log-file", "check.log", leak, 0)
    assert not re.search("SUMMARY|invalid accesses", (culeak.folder / "check.log").read_text())


def test_log_descriptor(culeak, leak):
    result = culeak.run("--log-fd=1", leak, 0)
    assert "forget_buffer" in result.stdout and result.stderr == ""
    assert "not open for writing" in culeak.command("--log-fd=77", "true").stderr


def test_preloaded_libraries_reach_the_program(culeak):
    result = culeak.run("--preload-library", "libm.so.6,libz.so.1", "cat", "/proc/self/maps")
    assert "libm.so" in result.stdout and "libz.so" in result.stdout


def valgrinds_flags(text):
    """Each flag with each value that the help lists, or else with one that any flag takes."""
    for name, value in re.findall(r"^ +(--[a-z0-9-]+)=(\S*)", text, re.M):
        listed = re.fullmatch(r"[a-z-]+(\|[a-z-]+)+|yes|no", value)
        other = {"--tool": "memcheck"}.get(name, "all" if "kinds" in name else "1")
        yield from ([f"{name}={each}"] for each in (value.split("|") if listed else [other]))


def sanitizers_flags(text):
    """Each flag with its default value."""
    pattern = r"^  (?:(-[cs]) \[ )?(--[a-z0-9-]+)(?: \])?( arg(?: \(=(\S*)\))?)?"
    for short, name, has_value, default in re.findall(pattern, text, re.M):
        if name != "--read":
            yield from ([each, default or "1"] if has_value else [each] for each in (short, name) if each)


@pytest.mark.parametrize(
    ("tool", "flags_in"), [("valgrind", valgrinds_flags), ("compute-sanitizer", sanitizers_flags)]
)
def test_every_flag_in_the_tools_own_help(culeak, tool, flags_in):
    if not shutil.which(tool):
        pytest.skip(f"needs {tool} on the PATH")
    flags = list(flags_in(subprocess.run([tool, "--help"], capture_output=True, text=True).stdout))
    assert len(flags) > 50
    result = culeak.command(*(word for flag in flags for word in flag), "--version")
    assert (result.status, result.stderr) == (0, "")


def test_the_newer_values(culeak):
    words = (
        "--report-api-errors extended --print-level auto --track-fds=bad -s 2 -c 1 --memcheck:leak-check=full"
    )
    assert culeak.command(*words.split(), "--version").status == 0
