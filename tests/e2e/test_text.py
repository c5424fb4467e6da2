"""The text report."""

import re

import pytest
from harness import functions, line_of


@pytest.mark.parametrize(
    ("source", "arguments", "answer", "status"),
    [
        ("leak.c", ["0", "clean"], "no leaks", 0),
        ("leak.c", ["3"], "1 leak", 3),
        ("names.cpp", [], "6 leaks", 0),
    ],
)
def test_answer_comes_first(culeak, build, source, arguments, answer, status):
    program = build(f"host/{source}")
    headline = culeak.run(program, *arguments).stderr.splitlines()[0]
    assert re.fullmatch(rf"culeak: {answer} in \S*{program.name} \(exit {status}, [\d.]+ s\)", headline)


def test_correct_program_gets_a_few_lines(culeak, build):
    assert len(culeak.run(build("host/families.cpp", "-std=c++17"), "clean").stderr.splitlines()) <= 7


def test_leak_shows_its_size_place_and_source(culeak, build):
    text = culeak.run(build("host/leak.c")).stderr
    assert re.search(r"^LEAK 1 +1,?000 B", text, re.MULTILINE)
    assert re.search(rf"forget_buffer +\S*leak\.c:{line_of('host/leak.c', 'malloc(1000)')}\b", text)
    assert "void *buffer = malloc(1000);" in text
    assert "__libc_start" not in text


def test_worst_leak_comes_first(culeak, build):
    text = culeak.run(build("host/families.cpp", "-std=c++17")).stderr
    assert re.findall(r"\bby_\w+", text)[0] == "by_huge"


def test_all_lists_what_is_folded(culeak, build):
    program = build("host/reach.c")
    assert "make_tail" not in culeak.run(program, "global").stderr
    listed = culeak.run("--all", program, "global").stderr
    assert "make_tail" in listed
    assert "registry" in listed


@pytest.mark.parametrize("options", [[], ["--all"]])
@pytest.mark.parametrize(("case", "cycle"), [("direct", ["descend"]), ("mutual", ["ping", "pong"])])
def test_a_recursion_is_folded_so_that_its_caller_shows(culeak, build, case, cycle, options):
    result = culeak.run(*options, build("host/recursion.c"), case, 100)
    entry = result.stderr.split("LEAK 1")[1].split("No pointer")[0]
    frames = re.findall(r"^    (\w+) +recursion.c", entry, re.MULTILINE)
    assert frames == ["lose", *cycle, "start", "main"]
    assert f"... {100 - len(cycle)} more frames of this recursion" in entry
    assert sum(name in cycle for name in functions(result.one(verdict="leak")["stack"])) == 100


def test_a_short_recursion_is_shown_whole(culeak, build):
    assert culeak.run(build("host/recursion.c"), "direct", 3).stderr.count("    descend ") == 3


def test_no_colour_in_a_pipe(culeak, build):
    assert "\x1b" not in culeak.run(build("host/leak.c"), env={"TERM": "xterm"}).stderr


def test_odd_bytes_in_arguments_leave_the_json_valid(culeak, build):
    result = culeak.run(build("host/leak.c"), 'quote " \\ \n é', "\udcff")
    assert result.report["processes"][0]["command"][1] == 'quote " \\ \n é'
