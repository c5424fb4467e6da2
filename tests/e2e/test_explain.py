"""`culeak explain`, on logs that the real tools write here and on stored ones from a GPU machine."""

import json
import os
import re
import shutil
import subprocess

import pytest
from harness import COMMAND, CUDA, TESTS, functions

LOGS = TESTS / "logs"
FIELD_LOGS = TESTS / "field/logs"
NVRTC = CUDA / "lib64/libnvrtc.so"
needs_valgrind = pytest.mark.skipif(not shutil.which("valgrind"), reason="needs Valgrind")
MIXED_LEAKS = {("shop::Cart::fill", 100, 0), ("lose_list", 40, 300), ("lose_name", 12, 0)}


@pytest.fixture
def explain(culeak):
    def explain(log, *options):
        path = culeak.folder / "pasted.log"
        path.write_bytes(log if isinstance(log, bytes) else log.encode())
        return culeak.reporting("explain", *options, path)

    return explain


def stored(name):
    return (LOGS / f"{name}.log").read_text()


def leaks(result):
    """The program's function, the bytes and the bytes held, for each leak."""
    return {
        (
            next(name for name in functions(finding["stack"]) if "strdup" not in name),
            finding["bytes"],
            sum(part["bytes"] for part in finding["includes"]),
        )
        for finding in result.findings(verdict="leak", owner="program")
    }


def valgrind(program, *options, arguments=()):
    command = ["valgrind", "--leak-check=full", *options, program, *arguments]
    return subprocess.run(command, capture_output=True, text=True).stderr


@pytest.fixture(scope="module")
def mixed(build):
    return build("logs/mixed.cpp", "-O0")


@pytest.fixture(scope="module")
def xml(mixed):
    return valgrind(mixed, "--xml=yes", "--xml-fd=2", "--gen-suppressions=all")


@needs_valgrind
def test_valgrind_text_and_xml_agree_with_a_run(culeak, explain, mixed, xml):
    assert leaks(culeak.run(mixed)) == MIXED_LEAKS
    for log in valgrind(mixed, "--show-leak-kinds=all", "--time-stamp=yes"), xml:
        result = explain(log, "--error-exitcode", 9)
        assert (leaks(result), result.status, result.gaps) == (MIXED_LEAKS, 9, [])
        assert len(result.blamed) == 3
        assert result.one("shop::Cart::fill")["release"] == "delete[]"
        assert f"Settle it: culeak {mixed}" in result.stdout


@pytest.mark.parametrize("sanitizer", ["leak", "address"])
def test_leak_sanitizer(explain, build, sanitizer):
    program = build("logs/mixed.cpp", "-O0", f"-fsanitize={sanitizer}")
    options = "color=always:fast_unwind_on_malloc=0"
    env = {"ASAN_OPTIONS": options, "LSAN_OPTIONS": options}
    result = explain(subprocess.run([program], capture_output=True, env=env).stderr)
    assert (leaks(result), result.gaps) == (MIXED_LEAKS, [])


@pytest.mark.parametrize(
    ("name", "part"), [("compute-sanitizer", ("device", 67240960)), ("lsan", ("host", 68184))]
)
def test_what_a_handle_holds_is_one_leak_of_its_callers(explain, name, part):
    (finding,) = explain(stored(f"{name}-cublas-handle")).report["findings"]
    assert [finding[key] for key in ("verdict", "kind", "owner", "count")] == ["leak", "cublas", "program", 1]
    assert [(entry["kind"], entry["bytes"]) for entry in finding["includes"]] == [part]
    assert (finding["stack"][0]["function"], finding["stack"][0]["line"]) == ("leak_one", 45)


def test_the_drivers_start_up_is_not_the_users(explain):
    result = explain(stored("valgrind-first-call"), "--error-exitcode", 9)
    assert result.status == 0
    assert sum(finding["bytes"] for finding in result.findings(owner="nvidia", verdict="held")) == 1976
    assert result.one(verdict="harmless")["known"] == "thread-tls"
    assert result.report["totals"]["host"]["reachable"]["bytes"] == 3900643
    assert "culeak probe init" in result.stdout
    assert "does not grow" not in result.stdout


def test_nothing_leaked_after_an_abnormal_end_is_called_out(explain):
    result = explain(stored("compute-sanitizer-sigterm"), "--error-exitcode", 9)
    assert result.status == 9
    assert result.stdout.startswith("culeak: can't tell")
    assert '"0 bytes leaked" proves nothing' in result.gaps[0]


@needs_valgrind
def test_valgrind_logs_that_are_incomplete(explain, mixed):
    assert "signal 15" in explain(valgrind(mixed, arguments=["die"])).gaps[0]
    assert "--leak-check=full" in explain(valgrind(mixed, "--leak-check=summary")).gaps[0]
    assert "cut short" in explain(stored("valgrind-first-call")[:600]).gaps[0]


def test_a_log_made_without_leak_check_is_no_all_clear(explain):
    assert (
        "--leak-check full" in explain("========= CUDA-MEMCHECK\n========= ERROR SUMMARY: 0 errors\n").gaps[0]
    )


@needs_valgrind
def test_repeated_leak_checks_are_not_summed(explain, build):
    program = build("logs/repeated.c", "-O0")
    text = valgrind(program)
    result = explain(text)
    assert (leaks(result), result.gaps) == ({("lose_one", 300, 0)}, [])
    assert result.report["totals"]["host"]["lost"] == {"bytes": 300, "count": 3}
    assert "the leak check was repeated 3 times" in result.stdout

    # With no summary, nothing shows that the hidden block was freed later.
    for log in valgrind(program, "-q"), valgrind(program, "--xml=yes", "--xml-fd=2"):
        assert leaks(explain(log)) == {("lose_one", 300, 0), ("hide", 55, 0)}

    two_runs = explain(text + text)
    assert (leaks(two_runs), two_runs.gaps) == ({("lose_one", 600, 0)}, [])


def test_repeated_checks_of_leak_sanitizer(explain, build):
    program = build("logs/repeated.c", "-O0", "-fsanitize=address")
    log = subprocess.run([program], capture_output=True, text=True, env={}).stderr
    assert log.count("SUMMARY:") == 4
    result = explain(log)
    assert (leaks(result), result.gaps) == ({("lose_one", 300, 0), ("hide", 55, 0)}, [])


def test_a_clean_run_with_the_same_pid_clears_no_earlier_one(explain):
    lost = "==7== 8 bytes in 1 blocks are definitely lost in loss record 1 of 1\n==7== at 0x1: f (a.c:1)\n"
    summary = "==7== definitely lost: 8 bytes in 1 blocks\n"
    clean = "==7== All heap blocks were freed -- no leaks are possible\n"
    for banner in "==7== Memcheck, a memory error detector\n", "":
        assert leaks(explain(banner + lost + summary + banner + clean)) == {("f", 8, 0)}
        assert "8 B lost" in explain(banner + summary + banner + clean).gaps[0]


def lsan(*frames):
    lines = [f"    #{number} 0x7f00 {frame}" for number, frame in enumerate(["in malloc", *frames])]
    return "Direct leak of 80 byte(s) in 2 object(s) allocated from:\n" + "\n".join(lines) + "\n"


SPARSE = "(/usr/local/cuda/lib64/libcusparse.so.12+0xbeb2f0)"


@pytest.mark.parametrize(
    ("frames", "rule"),
    [
        ([], "cut-stack"),
        ([SPARSE], "cut-stack"),
        ([SPARSE, "(<unknown module>)"], "cut-stack"),
        (["(/usr/lib/libsqlite3.so.0+0xa7504)"], "cut-stack"),
        (["in std::string::_M_mutate (/usr/lib/libstdc++.so.6+0x13f000)"], "cut-stack"),
        (["in PyObject_Malloc (/usr/bin/python3+0x1000)"], "cut-stack"),
        ([SPARSE, "in cuInit (/usr/lib/libcuda.so.1+0x1)"], "nvidia-loss"),
        ([SPARSE, "in start_thread nptl/pthread_create.c:442"], "nvidia-loss"),
        ([SPARSE, "(/lib/x86_64-linux-gnu/libc.so.6+0x94ac2)"], "nvidia-loss"),
        ([SPARSE, "in solve /src/app.c:3"], "nvidia-loss"),
        (["(/usr/lib/libsqlite3.so.0+0xa7504)", "in load /src/app.c:3"], "loss-beneath-call"),
    ],
)
def test_a_stack_that_stops_in_a_library_clears_nobody(explain, frames, rule):
    result = explain(lsan(*frames), "--error-exitcode", 9, "--fail-on", "gap")
    assert result.one()["rule"] == rule
    assert result.status == (9 if rule == "cut-stack" else 0)


def test_a_cut_stack_can_be_suppressed_or_claimed(culeak, explain):
    (culeak.folder / "rules").write_text("leak:libcusparse\n")
    assert explain(lsan(SPARSE), "--error-exitcode", 9, "--suppressions", "rules").status == 0
    for folder in "/env/site-packages", "/usr/lib":
        assert explain(lsan(f"({folder}/libmine.so+0x1)"), "--own", "libmine").one()["verdict"] == "leak"


def sanitizer(*lines):
    return "".join(f"========= {line}\n" for line in lines)


NOTHING_LEAKED = "LEAK SUMMARY: 0 bytes leaked in 0 allocations"
FAILED_LATE = "Program hit cudaErrorCudartUnloading (error 4) due to x on CUDA API call to cudaFree."


@pytest.mark.parametrize(
    ("log", "words"),
    [
        (sanitizer("COMPUTE-SANITIZER", NOTHING_LEAKED), None),
        (sanitizer("CUDA-MEMCHECK", NOTHING_LEAKED), "cudaDeviceReset"),
        (sanitizer(NOTHING_LEAKED), "cudaDeviceReset"),
        (sanitizer("COMPUTE-SANITIZER", FAILED_LATE, "ERROR SUMMARY: 1 error"), "--leak-check full"),
        (sanitizer("COMPUTE-SANITIZER", "Leaked an OptixModule with handle 0x1", NOTHING_LEAKED), "OptiX"),
        ('<?xml version="1.0"?>\n<ComputeSanitizerOutput/>\n', "whether leaks were checked"),
    ],
)
def test_what_a_sanitizers_silence_proves(explain, log, words):
    result = explain(log, "--error-exitcode", 9)
    assert result.status == (9 if words else 0)
    assert not words or words in result.gaps[0]


@pytest.mark.parametrize(
    ("where", "kind", "release"),
    [("at 0x1", "device", "cuMemFree"), ("from CUDA array 0x1", "array", "cuArrayDestroy")],
)
def test_each_kind_of_a_sanitizers_leak(explain, where, kind, release):
    leak = explain(sanitizer(f"Leaked 64 bytes {where}", "Host Frame: main [0x1] in app")).one()
    assert [leak[key] for key in ("verdict", "kind", "release")] == ["leak", kind, release]


def test_gpu_memory_with_only_nvidias_frames_may_be_a_handles(explain):
    result = explain(sanitizer("Leaked 1,024 bytes at 0x1", "Host Frame:  [0x5b45ed] in libcublas.so.13"))
    assert "--num-callers-host" in result.stdout and result.one()["rule"] == "cut-stack"


def test_a_leak_on_the_device_heap_needs_no_stack(explain):
    assert explain(sanitizer("Leaked 16 bytes at 0x4012ffff6 on the device heap")).one()["verdict"] == "leak"


def test_cupys_pool_is_known_without_folders(explain):
    frames = ["cudaMalloc [0x1] in libcudart.so.12", "__pyx_f_4cupy_4cuda_6memory__malloc [0x2] in memory.so"]
    frames += ["_PyEval_EvalFrameDefault [0x3] in python3"]
    result = explain(sanitizer("Leaked 512 bytes at 0x1", *(f"Host Frame: {frame}" for frame in frames)))
    assert not result.blamed and "CuPy never freed it" in result.stdout


@pytest.mark.parametrize("prefix", ["", "CS:", "[gpu check]", "========= rank0"])
def test_any_prefix_of_the_sanitizers(explain, prefix):
    logs = [stored("compute-sanitizer-cublas-handle"), stored("compute-sanitizer-sigterm")]
    logs += [(FIELD_LOGS / f"{name}.log").read_text() for name in ("library-pool", "memcheck-zero")]
    for log in logs:
        assert explain(log.replace("=========", prefix)).report == explain(log).report


def as_xml(text):
    """compute-sanitizer's records, with the elements that it writes for them."""
    records = ""
    for line, stack in re.findall(r"= ((?:Leaked|Program hit) .*)\n((?:=+     .*\n)*)", text):
        frames = re.findall(r"Host Frame: (.*?)(?: in (\S+):(\d+))? \[(\w+)\] in (.*)", stack)
        fields = ("func", "path", "line", "pc", "module")
        elements = "".join(
            "<frame>\n"
            + "".join(
                f"<{name}>{value}</{name}>\n" for name, value in zip(fields, frame, strict=True) if value
            )
            + "</frame>\n"
            for frame in frames
        )
        kind = "Leak" if "Leaked" in line else "Api"
        records += f"<record>\n<kind>{kind}</kind>\n<what>\n<text>{line}</text>\n</what>\n"
        records += f"<hostStack>\n{elements}</hostStack>\n</record>\n"
    return f'<?xml version="1.0"?>\n<ComputeSanitizerOutput>\n{records}</ComputeSanitizerOutput>\n'


def test_three_forms_of_one_real_run_agree(explain):
    def told(form):
        findings = explain(stored(f"compute-sanitizer-three-faults-{form}")).report["findings"]
        return [(f["verdict"], f["call"], f["bytes"], f["stack"][0]["line"]) for f in findings]

    expected = [
        ("leak", "cudaMalloc", 1 << 20, 2),
        ("leak", "cudaMallocHost", 4096, 3),
        ("misuse", "cudaFree", 0, 3),
    ]
    assert told("text") == told("prefix") == told("xml") == expected


def test_the_sanitizers_xml_agrees_with_its_text(explain):
    failure = "Program hit cudaErrorInvalidValue (error 1) due to x on CUDA API call to cudaFree."
    text = stored("compute-sanitizer-cublas-handle") + sanitizer(
        failure, "    Host Frame: main [0x1] in kinds"
    )
    expected, whole = explain(text).report["findings"], as_xml(text)
    assert {finding["verdict"] for finding in expected} == {"leak", "misuse"}
    for log in whole, whole.replace("\n", ""), whole[whole.index("<record>") : whole.rindex("</record>")]:
        assert explain(log).report["findings"] == expected
    assert "--print-limit 0" in explain(as_xml(sanitizer("Leaked 8 bytes at 0x1") * 100)).gaps[0]


@pytest.mark.parametrize(
    ("label", "size"),
    [
        ("4,096bytes", 4096),
        ("**5720 Bytes:**", 5720),
        ("Size: 4096", 4096),
        ("#2, 4 KB", 4096),
        ("5.720 bytes", 0),
        ("5 720 bytes", 0),
        ("1,5 KB", 0),
        ("I see 10 bytes more with each call", 0),
    ],
)
def test_the_size_above_a_windows_stack(explain, label, size):
    result = explain(f"{label}\n\nntdll!0x7ffe00000001()\nnvcuda64!0x7ffe10000002()\napp!main()\n")
    assert (result.one()["bytes"], bool(result.gaps)) == (size, not size)


def each_line(pattern):
    return lambda text: "".join(pattern.format(line) for line in text.splitlines())


PASTES = {
    "crlf": each_line("{}\r\n"),
    "cr": each_line("{}\r"),
    "utf-16": lambda text: text.replace("\n", "\r\n").encode("utf-16"),
    "utf-16-be": lambda text: ("\ufeff" + text).encode("utf-16-be"),
    "utf-32": lambda text: text.encode("utf-32"),
    "late-nul": lambda text: "output\n" * 999 + "\0\n" + text,
    "bom": lambda text: "\ufeff" + text.strip(),
    "timestamps": each_line("2024-03-01T10:15:42.1234567Z {}\n"),
    "jenkins": each_line("[10:15:42] {}\n"),
    "ctest": each_line("12: {}\n"),
    "mpirun": each_line("[1,0]<stderr>:{}\n"),
    "numbered": lambda text: "".join(f"{i}: {line}\n" for i, line in enumerate(text.splitlines())),
    "quoted": each_line("> {}  \n"),
    "colours": each_line("\x1b[1;31m{}\x1b[0m\n"),
    "blank-lines": each_line("{}\n\n"),
    "no-break-spaces": lambda text: text.replace(" ", "\u00a0"),
    "squeezed": lambda text: re.sub(" +", " ", text),
    "prose": lambda text: (
        f"Help! I lose 10 bytes in 2 calls <b>here</b>:\n```\n{text}```\nIs it mine? Thanks!Bye\n"
    ),
    "cuts": each_line("{}\n...\n"),
}
WINDOWS = """\
---------- Block 7 at 0x000001D0: 4096 bytes ----------
  Leak Hash: 0x1A2B, Count: 1, Total 4096 bytes
  Call Stack (TID 100):
    ntdll.dll!RtlAllocateHeap()
    nvcuda64!0x7ffe12340a10()
    nvcuda64!0x7ffe12341b20()
    cudart64_12.dll!cudaFree() + 0x1F bytes
    c:\\my app\\main.cpp (9): app.exe!main() + 0x7 bytes
    KERNEL32.DLL!BaseThreadInitThunk() + 0x14 bytes
---------- Block 8 at 0x000001E0: 40 bytes ----------
  Call Stack (TID 100):
    ucrtbased.dll!malloc()
    c:\\my app\\main.cpp (12): app.exe!load() + 0xA bytes
"""


@pytest.mark.parametrize("name", [*sorted(path.stem for path in LOGS.glob("*.log")), "xml", "windows"])
def test_a_pasted_log_reads_as_the_clean_one(explain, request, name):
    if name == "xml" and not shutil.which("valgrind"):
        pytest.skip("needs Valgrind")
    text = request.getfixturevalue("xml") if name == "xml" else WINDOWS if name == "windows" else stored(name)
    expected = explain(text).report
    for paste, change in PASTES.items():
        assert explain(change(text)).report == expected, paste


@needs_valgrind
def test_xml_that_is_cut_or_on_one_line(explain, xml):
    errors = xml[xml.index("<error>") : xml.rindex("</error>")]
    assert leaks(explain(errors)) == leaks(explain(xml.replace("\n", ""))) == MIXED_LEAKS
    cut = xml[: xml.index("</stack>")] + "\n...\n" + xml[xml.index("</error>") :]
    assert leaks(explain(cut)) == MIXED_LEAKS


@pytest.mark.parametrize(
    ("name", "old", "prefix"),
    [("valgrind-first-call", 3294, ""), ("lsan-cublas-handle", 2957, "[1,{}]<stderr>:")],
)
def test_interleaved_processes(explain, name, old, prefix):
    lines = stored(name).splitlines(keepends=True)
    both = explain(
        "".join(prefix.format(pid) + line.replace(f"={old}=", f"={pid}=") for line in lines for pid in (7, 8))
    )
    alone = {
        finding["id"]: (2 * finding["count"], [7, 8]) for finding in explain(stored(name)).report["findings"]
    }
    assert {
        finding["id"]: (finding["count"], finding["pids"]) for finding in both.report["findings"]
    } == alone


def test_the_windows_probes_output(explain):
    """`make test-windows` runs the probe itself."""
    text = stored("windows-probe-context")
    result = explain(text)
    assert 'nvcuda.dll grows by 5,720 B per "context"' in result.stdout
    assert {finding["rule"] for finding in result.findings(verdict="upstream")} == {"probed-growth"}
    lines = text.splitlines(keepends=True)
    sites = [number for number, line in enumerate(lines) if " site " in line]
    without_sites = lines[: sites[0]] + lines[sites[-1] :]
    wrapped = text.replace(" 40960 ", "\n40960 ")
    for damaged in lines[:-1], lines[1:], without_sites, wrapped:
        assert "cut short" in explain("".join(damaged)).gaps[0]


def test_windows_stacks(explain):
    result = explain(WINDOWS)
    assert result.one(owner="nvidia", verdict="held")["bytes"] == 4096
    assert result.one("load", verdict="leak")["stack"][0]["line"] == 12
    bare = explain("nvcuda64!0x7ffe12340a10()\nnvcuda64!0x7ffe...()\napp!main()\n")
    assert bare.one(owner="nvidia")["module"] == "nvcuda64"
    assert bare.gaps


@pytest.mark.parametrize(
    "frames",
    [
        [
            "Host Frame:/usr/lib/libcuda.so.1 (cuMemAlloc_v2 + 0x1b7) [0x2bb157]",
            "Host Frame:./app [0x3a2b]",
            "Host Frame:./app (cudaMalloc + 0x10c) [0x4a2b]",
            "Host Frame:./app (_Z4loadi + 0x10) [0x5a2b]",
        ],
        [
            "Host Frame: [0x2db39f]",
            "in /lib/x86_64-linux-gnu/libcuda.so.1",
            "Host Frame:__cudart602 [0x3c2be]",
            "in /src/app",
            "Host Frame:cudaMalloc [0x4e5a5]",
            "in /src/app",
            "Host Frame:/src/app.cu:12:load(int) [0x8b2f]",
            "in /src/app",
        ],
    ],
    ids=["cuda-memcheck", "two-line"],
)
def test_older_sanitizers_and_a_failed_free(explain, frames):
    failure = (
        'Program hit cudaErrorInvalidValue (error 1) due to "invalid argument" on CUDA API call to cudaFree.'
    )
    freeing = [frame.replace("cudaMalloc", "cudaFree") for frame in frames]
    lines = [failure, *freeing, "", "Leaked 1,024 bytes at 0x7f00", *frames]
    result = explain("".join(f"=========     {line}\n" for line in lines))
    leak = result.one("load", verdict="leak")
    assert [leak[key] for key in ("kind", "bytes", "call", "release")] == [
        "device",
        1024,
        "cudaMalloc",
        "cudaFree",
    ]
    assert result.one("load", verdict="misuse")["call"] == "cudaFree"


@pytest.mark.parametrize(
    ("caller", "verdict"),
    [("??? (in /opt/cuda/libnvrtc.so.13)", "harmless"), ("???", "harmless"), ("set_up (app.c:3)", "leak")],
)
def test_the_emergency_pool_is_only_suggested(explain, caller, verdict):
    result = explain(f"""
        ==5== 72,704 bytes in 1 blocks are definitely lost in loss record 1 of 1
        ==5==    at 0x4C2AB80: malloc (vg_replace_malloc.c:149)
        ==5==    by 0x9A01234: {caller}
        ==5==    by 0x4004ABD: call_init (dl-init.c:74)""")
    assert result.one()["verdict"] == verdict
    assert ("can't prove it" in result.stdout) == (verdict == "harmless")
    assert ("culeak probe load libnvrtc.so.13" in result.stdout) == ("nvrtc" in caller)


@needs_valgrind
@pytest.mark.skipif(not NVRTC.exists(), reason="needs the toolkit's NVRTC")
def test_the_pool_that_nvrtc_loses_when_it_is_unloaded(explain, build):
    sanitized = build("logs/unload.c", "-fsanitize=address")
    logs = [
        valgrind(build("logs/unload.c"), arguments=[NVRTC]),
        subprocess.run([sanitized, NVRTC], capture_output=True, env={}).stderr,
    ]
    for result in map(explain, logs):
        assert result.one(known="libstdc++-emergency-pool")["verdict"] == "harmless"
        assert not result.blamed


def test_utf_16_whose_characters_straddle_the_pieces_that_are_read(explain):
    name = "\N{GRINNING FACE}" * 100
    record = f"==5== 8 bytes in 1 blocks are definitely lost\n==5== at 0x1: {name} (a.c:1)\n"
    for padding in "", "\n":
        assert explain((padding + record * 500).encode("utf-16")).one(name)["count"] == 500


def test_names_stay_text(explain):
    log = b"==5== Command: ./a $(b)\n==5== 8 bytes in 1 blocks are definitely lost\n"
    result = explain(log + b"==5== at 0x1: f\x1b]0;\xff (a.c:1)\n")
    assert "\x1b" not in result.stdout
    assert "culeak ./a '$(b)'" in result.stdout


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (b"", "It is empty"),
        (b"Title\n=========\nDear all! My program leaks 10 bytes.\n==12== hm\n", "is not a log"),
        (
            b'<?xml version="1.0"?>\n<project>\n<record>\n<text>a</text>\n</record>\n</project>\n',
            "is not a log",
        ),
        (bytes(range(256)) * 999, "is not text"),
        ("==5== Memcheck, a\n".encode("utf-16-le"), "UTF-16 with no byte-order mark"),
        ("==5== Memcheck, a\n".encode("utf-16") + b"\0\xdc\n\0", "file:2: this is not valid UTF-16"),
        (b"\x1f\x8b\x08\x00", "compressed"),
        (b"==7== Helgrind, a thread error detector\n==7== ERROR SUMMARY: 0 errors\n", "Helgrind"),
    ],
    ids=["empty", "prose", "xml", "binary", "unmarked", "bad-utf-16", "gzip", "helgrind"],
)
def test_a_file_that_is_no_such_log(culeak, content, words):
    (culeak.folder / "file").write_bytes(content)
    result = culeak.command("explain", "file")
    assert (result.status, result.stdout) == (125, "")
    assert words in result.stderr


@pytest.mark.parametrize("option", ["-o", "--json", "--html"])
def test_the_log_is_not_overwritten(culeak, option):
    shutil.copy(LOGS / "lsan-cublas-handle.log", culeak.folder / "a.log")
    assert culeak.command("explain", option, "a.log", "a.log").status == 125
    assert (culeak.folder / "a.log").read_text() == stored("lsan-cublas-handle")


def test_a_long_log_is_streamed_in_bounded_memory(culeak):
    """Every stack differs, which is the worst case. CULEAK_LOG_MIB=1024 tries the full size."""
    frames = "".join(f"==5==    by 0x{i}: step_{i}_@ (file_{i}.c:{i + 1})\n" for i in range(12))
    record = f"==5== 8 bytes in 1 blocks are definitely lost\n==5==    at 0x1: malloc\n{frames}"
    count = (int(os.environ.get("CULEAK_LOG_MIB", 48)) << 20) // len(record)
    command = [COMMAND, "explain", "-", "--json", "report.json", "-o", "report.txt"]
    with subprocess.Popen(command, cwd=culeak.folder, stdin=subprocess.PIPE, text=True) as process:
        process.stdin.writelines(record.replace("@", str(number)) for number in range(count))
        process.stdin.flush()
        process.stdin.close()
        _, status, usage = os.wait4(process.pid, 0)
    assert status == 0
    assert usage.ru_maxrss < 256 << 10 or b"__asan_init" in COMMAND.read_bytes()
    report = json.loads((culeak.folder / "report.json").read_text())
    assert sum(finding["count"] for finding in report["findings"]) == count
    assert "too many different stacks" in report["processes"][0]["gaps"][0]
