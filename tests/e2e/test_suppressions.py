"""Suppression files, among them those that Valgrind itself writes and reads, and baselines."""

import re
import shutil
import subprocess

import pytest
from harness import TESTS, functions
from standin_driver import amount, needs_standin

pytest_plugins = ["standin_driver"]
needs_valgrind = pytest.mark.skipif(not shutil.which("valgrind"), reason="needs Valgrind")


@pytest.fixture(scope="module")
def mixed(build):
    return build("logs/mixed.cpp", "-O0")


@pytest.fixture
def rules(culeak):
    def rules(text):
        (culeak.folder / "rules.supp").write_bytes(text if isinstance(text, bytes) else text.encode())
        return ["--suppressions", "rules.supp"]

    return rules


def block(*lines, scope="Memcheck:Leak"):
    return "\n".join(["{", "a name", scope, *lines, "}\n"])


def sizes(result):
    return {finding["bytes"] for finding in result.blamed}


@needs_valgrind
def test_rules_that_valgrind_generates(culeak, mixed, rules):
    log = subprocess.run(
        ["valgrind", "--leak-check=full", "--gen-suppressions=all", mixed], capture_output=True, text=True
    ).stderr
    result = culeak.run(
        "--error-exitcode=9", *rules("\n".join(re.findall(r"^\{.*?^\}", log, re.S | re.M))), mixed
    )
    assert (result.status, result.report["suppressed"], result.report["unused_rules"]) == (0, 3, [])
    assert result.report["totals"]["host"]["lost"]["bytes"] == 0
    assert "suppressed 3 findings" in result.stderr


@pytest.mark.parametrize(
    ("text", "hidden"),
    [
        (block("fun:malloc", "fun:lose_list"), {40}),
        (block("fun:lose_list"), set()),
        (block("...", "fun:lose_*"), {40, 12}),
        (block("match-leak-kinds: possible, reachable", "...", "fun:main"), set()),
        (block("fun:_Zna*", "fun:_ZN4shop4Cart*"), {100}),
        (block("fun:*", "fun:_ZN4shop5Truck*"), set()),
        (block("obj:*/vgpreload_memcheck*", "obj:*/libc.so*"), {12}),
        (block("...", "src:mixed.cpp"), {100, 40, 12}),
        (block("...", "fun:main", scope="Memcheck:Cond"), set()),
        (block("write(buf)", "fun:main", scope="Memcheck:Param"), set()),
        (block("...", "fun:main", scope="culeak:gpu"), set()),
        ("# a comment\ninterceptor_via_lib:libz\nleak:se_li\n", {40}),
        ("leak:^se_li", set()),
        ("leak:^lose*name$", {12}),
        ("leak:Cart::fill(int)", {100}),
        ("leak:mixed.cpp", {100, 40, 12}),
        (block("...", "fun:lose_name").replace("\n", " \r\n\t").encode("utf-16"), {12}),
    ],
    ids=lambda value: "" if isinstance(value, set) else re.sub(r"\W+", " ", str(value))[-40:],
)
def test_what_a_rule_matches(culeak, mixed, rules, text, hidden):
    assert sizes(culeak.run(*rules(text), mixed)) == {100, 40, 12} - hidden


@pytest.mark.parametrize(
    ("text", "line"),
    [
        ("leak:a\n\nleek:b\n", 3),
        ("leak:\n", 1),
        ("# one\r\n" + block("fun:a", "func:b"), 6),
        (block("match-leak-kinds: lost", "fun:a"), 4),
        (block(), 4),
        (block("fun:a", scope="culeak:teapot"), 3),
        (block("fun:a", scope="Memcheck:Leek"), 3),
        ("{\nMemcheck:Leak\nfun:a\n}\n", 3),
        ("\n{\nname\nMemcheck:Leak\nfun:a\n", 2),
    ],
)
def test_a_syntax_error_names_its_line_before_the_program_runs(culeak, rules, text, line):
    result = culeak.command(*rules(text), "touch", "ran")
    assert result.status == 125
    assert f"rules.supp:{line}: " in result.stderr
    assert not (culeak.folder / "ran").exists()


def test_unused_rules_are_listed(culeak, mixed, rules):
    result = culeak.run(*rules("leak:lose_\nleak:lose_list\nleak:gone\n"), "--unused-suppressions", mixed)
    assert result.report["unused_rules"] == ["rules.supp:3: leak:gone"]
    assert "Unused rule: rules.supp:3: leak:gone" in result.stderr


def test_imported_rules_leave_gpu_findings(gpu, rules):
    imported = "leak:cu\nleak:main\n" + block("...", "fun:main")
    assert len(gpu.run("misuse", "interior", options=rules(imported)).blamed) == 2
    result = gpu.run("misuse", "interior", options=rules("gpu-leak:^interior$"))
    assert [finding["verdict"] for finding in result.blamed] == ["misuse"]
    assert result.stderr.startswith("culeak: 1 misuse in ")


@needs_standin("it links against it")
def test_an_imported_rule_does_not_hide_the_gpu_memory_that_a_block_holds(
    culeak, gpu, build, standins, rules
):
    program = build("logs/holder.c", f"-I{TESTS}/standin", standins / "libcuda.so.1")
    result = culeak.run(*rules("leak:make_holder"), program, env=gpu.environment())
    assert result.one("make_holder", verdict="leak")["includes"][0]["kind"] == "device"
    assert "kept 1 finding" in result.stderr


def test_generated_rules_suppress_their_findings(culeak, gpu):
    printed = gpu.run("misuse", "interior", options=["--gen-suppressions", "--write-suppressions=new.supp"])
    assert (culeak.folder / "new.supp").read_text() in printed.stderr
    result = gpu.run("misuse", "interior", options=["--suppressions=new.supp", "--error-exitcode=9"])
    assert (result.blamed, result.report["suppressed"], result.report["unused_rules"]) == ([], 2, [])
    assert gpu.run("misuse", "truncated", options=["--suppressions=new.supp"]).blamed
    if shutil.which("valgrind"):
        subprocess.run(["valgrind", "-q", "--suppressions=new.supp", "true"], cwd=culeak.folder, check=True)


def test_valgrinds_frames_of_the_static_runtime_match_the_folded_one(culeak, rules):
    log = TESTS / "logs/valgrind-first-call.log"
    frames = ["fun:calloc", "...", "fun:cuInit", "fun:libcudart_static_aa*", "fun:libcudart_static_0b*"]
    frames += ["fun:__pthread_once_slow", "obj:*/clean", "obj:*/clean", "fun:cudaGetDeviceCount", "fun:main"]
    result = culeak.reporting("explain", *rules(block(*frames)), log)
    assert {finding["call"] for finding in result.report["findings"]} == {"malloc"}


@pytest.mark.parametrize(
    ("flags", "new"),
    [
        ([], []),
        (["-DMOVED"], []),
        (["-DMOVED", "-DNEW_FUNCTION"], ["new_leak"]),
        (["-DSAME_FUNCTION"], ["old_leak"]),
    ],
)
def test_a_baseline_fails_only_on_what_is_new(culeak, build, flags, new):
    culeak.run("-o", "old.db", build("logs/versions.c", "-O0"))
    result = culeak.run(
        "--baseline", "old.db", "--error-exitcode", 9, build("logs/versions.c", "-O0", *flags)
    )
    assert [(functions(finding["stack"])[0], finding["bytes"]) for finding in result.blamed] == [
        (name, 200) for name in new
    ]
    assert (result.status, result.report["suppressed"]) == (9 if new else 0, 1)
    assert "baseline old.db" in result.stderr


def test_gpu_memory_that_an_old_leak_now_holds_is_new(gpu):
    def run(held_bytes, *options, status=0):
        return gpu.run(
            "changes", "lost_holder", options=options, env={"HELD_BYTES": held_bytes}, status=status
        )

    run(0, "-o", "empty.db")
    new = run(4096, "-o", "filled.db", "--baseline", "empty.db", "--error-exitcode", 9, status=9)
    assert amount(new.one(verdict="leak")["includes"], "device") == (4096, 1)
    assert "1 larger now" in run(8192, "--baseline", "filled.db", "--error-exitcode", 9).stderr


def test_a_suppressed_handle_takes_only_its_own_bytes_from_the_totals(gpu, rules):
    program = gpu.build("handles", libraries=("libcuda.so.1", "libcublas.so.13", "libcufft.so.12"))
    gpu.run(program, "blas_handle", options=["-o", "0.db"])
    gpu.run("changes", "lost_holder", options=["-o", "1.db"], env={"HELD_BYTES": 4096})
    whole = gpu.culeak.reporting("report", ".")
    rest = gpu.culeak.reporting("report", *rules("gpu-leak:blas_handle"), ".").report["totals"]["device"]
    behind_handle, _ = amount(whole.one(kind="cublas")["includes"], "device")
    assert rest["indirect"] == {"bytes": 4096, "count": 1}
    assert (
        whole.report["totals"]["device"]["reachable"]["bytes"] - rest["reachable"]["bytes"] == behind_handle
    )


def test_a_baseline_excuses_no_gap(culeak, build):
    program = build("host/endings.c")
    culeak.run("-o", "old.db", program, "kill", "clean")
    assert culeak.run("--baseline", ".", "--error-exitcode", 9, program, "kill", "clean").status == 9


@pytest.mark.parametrize("option", ["--baseline", "--suppressions"])
@pytest.mark.parametrize("path", ["missing", "."])
def test_an_unreadable_file_is_refused(culeak, option, path):
    assert culeak.command(option, path, "true").status == 125


@pytest.mark.parametrize("option", ["-o", "--json", "--write-suppressions"])
def test_the_rules_are_not_overwritten(culeak, rules, option):
    assert culeak.command(*rules("leak:a\n"), option, "rules.supp", "true").status == 125
    assert (culeak.folder / "rules.supp").read_text() == "leak:a\n"
