"""Input up to a limit of docs/limits.md is read, and input past one is refused or cut, as it says there."""

import os
import resource
import signal
import subprocess

import pytest
from harness import functions
from surroundings import IS_SANITIZED

KIB, MIB = 1 << 10, 1 << 20


def little_memory():
    """ASan needs more address space than any useful limit would leave."""
    if not IS_SANITIZED:
        resource.setrlimit(resource.RLIMIT_AS, (512 * MIB, 512 * MIB))


def rule(*frames):
    return "\n".join(["{", "a name", "Memcheck:Leak", *frames, "}\n"])


def record(*names, pid=5):
    lines = [f"   by 0x{at}: {name} (app.c:{at})" for at, name in enumerate(names, 1)]
    lines = ["8 bytes in 1 blocks are definitely lost", "   at 0x1: malloc", *lines]
    return "".join(f"=={pid}== {line}\n" for line in lines)


@pytest.fixture
def explain(culeak):
    def explain(log):
        (culeak.folder / "app.log").write_text(log)
        return culeak.reporting("explain", "app.log")

    return explain


@pytest.fixture
def apply_rules(culeak):
    def apply_rules(text, path="app.supp"):
        (culeak.folder / "app.supp").write_text(text)
        (culeak.folder / "app.log").write_text(record("load", "main"))
        return culeak.command("explain", "--suppressions", path, "app.log", preexec_fn=little_memory)

    return apply_rules


def comments(size_bytes):
    return ("#" * 99 + "\n") * (size_bytes // 100) + "\n" * (size_bytes % 100)


@pytest.mark.parametrize(
    ("make", "limit", "message"),
    [
        (
            lambda size: comments(size - 10) + "leak:load\n",
            16 * MIB,
            " is larger than a file of rules can be (16 MiB)",
        ),
        (lambda size: rule("..." + " " * (size - 3)), 64 * KIB - 1, ":4: a line must be shorter than 64 KiB"),
        (lambda count: rule(*["..."] * count), 1000, ":1004: a rule can have at most 1000 frames"),
    ],
    ids=["file", "line", "frames"],
)
def test_rules_at_a_limit_and_past_it(apply_rules, make, limit, message):
    assert "suppressed 1 finding" in apply_rules(make(limit)).stdout
    refused = apply_rules(make(limit + 1))
    assert (refused.status, refused.stderr) == (125, f"culeak: app.supp{message}\n")


def test_rules_that_never_end(apply_rules):
    with subprocess.Popen(["yes", "# a comment"], stdout=subprocess.PIPE) as writer:
        refused = apply_rules("", f"/proc/{os.getpid()}/fd/{writer.stdout.fileno()}")
    assert refused.status == 125 and "is larger" in refused.stderr
    assert "/dev/zero is not text" in apply_rules("", "/dev/zero").stderr


def test_a_rule_with_thousands_of_identifiers(apply_rules):
    assert "suppressed nothing" in apply_rules(rule("fun:_ZN" + "1a" * 30000 + "*")).stdout


def test_a_logs_stacks_and_names_are_cut(explain):
    finding = explain(record("x" * 70 * KIB, "y" * 2000, *["step"] * 100)).one(bytes=8)
    assert len(finding["stack"]) <= 64
    assert {len(name) for name in functions(finding["stack"])} == {1000, len("step")}


def doubling_symbol(levels):
    """f(P<int, int>, P<P<int, int>, P<int, int>>, ...): each parameter names the one before it twice."""
    earlier = [f"S{digit}_" for digit in "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ"[:levels]]
    return "_Z1f1PIiiE" + "".join(f"S_I{name}{name}E" for name in earlier)


@pytest.mark.parametrize(("levels", "is_demangled"), [(10, True), (12, False), (36, False)])
def test_a_symbol_that_stands_for_terabytes_stays_mangled(explain, levels, is_demangled):
    symbol = doubling_symbol(levels)
    names = functions(explain(record(symbol, "main")).one(bytes=8)["stack"])
    assert names[-2:] == ["f" if is_demangled else symbol, "main"]


@pytest.mark.parametrize("blocks_signals", [False, True])
def test_a_symbol_that_takes_hours_before_it_prints_stays_mangled(culeak, blocks_signals):
    """The doubling lies in a pack's pattern, which is searched whole first."""
    doubling = "".join(f"S0_IS{digit}_S{digit}_E" for digit in "123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ")
    endless = [f"_Z1{name}Dp1QI1PIiiE{doubling}E" for name in "gh"]
    (culeak.folder / "app.log").write_text(record(*endless, doubling_symbol(10), "main"))
    blocked = {signal.SIGRTMIN} if blocks_signals else set()
    result = culeak.reporting(
        "explain", "app.log", preexec_fn=lambda: signal.pthread_sigmask(signal.SIG_BLOCK, blocked)
    )
    assert functions(result.one(bytes=8)["stack"])[-4:] == [*endless, "f", "main"]


def test_a_log_of_too_many_processes(explain):
    result = explain("".join(record("load", "main", pid=pid) for pid in range(1, 301)))
    assert len(result.report["processes"]) == 256 + 1
    assert result.one("load")["count"] == 300


def test_a_long_path_from_a_root_keeps_its_ends(culeak, build):
    """Were every path whole, memory would grow with the cube of the list's length."""
    result = culeak.run("--all", "-o", "run.db", build("host/reach.c"), "recursive-list", 100)
    paths = [finding["held_by"] for finding in result.findings("make_head")]
    assert {path["root"]["name"] for path in paths} == {"registry"}
    steps = [functions(path["through"]) for path in paths]
    whole = sorted(len(names) for names in steps if "" not in names)
    assert len(steps) == 100 and whole == list(range(len(whole))) and 12 < len(whole) <= 32
    assert all(names[:2] == ["", "make_head"] and len(names) < 32 for names in steps if "" in names)
    assert culeak.reporting("report", "--all", "run.db").report == result.report
