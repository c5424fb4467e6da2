"""--sample: what it estimates, what stays exact, and what it must not claim."""

import gzip
import sqlite3
import sys
from contextlib import closing

import pytest
from surroundings import only_the_agent, preloading
from synthetic import Site, Writer, marks, timed, write

pytest_plugins = ["standin_driver"]

KIB, MIB = 1 << 10, 1 << 20


@pytest.fixture
def sampled(culeak, build):
    return lambda *arguments, before=(): culeak.run(
        "--sample", "-o", "run.db", *before, build("host/sampled.c"), *arguments
    )


def open_bytes(result, function):
    return sum(f["bytes"] for f in result.findings(function) if f["state"] != "released")


@only_the_agent
@pytest.mark.parametrize("allocator", ["glibc", "jemalloc"])
def test_small_blocks_are_estimated_and_large_ones_counted(sampled, allocator):
    result = sampled("every_call", before=() if allocator == "glibc" else preloading(allocator))
    assert result.status == 0, result.stderr
    for function in "by_malloc", "by_calloc", "by_memalign", "by_posix_memalign", "by_realloc", "on_purpose":
        assert open_bytes(result, function) == pytest.approx(8 * MIB, rel=0.3), function
    assert [f["rule"] for f in result.findings("on_purpose")] == ["ignored"]
    assert open_bytes(result, "passing") == open_bytes(result, "by_shrinking") == 0
    assert open_bytes(result, "large") == 3 * 16 * KIB
    assert open_bytes(result, "nearly_large") % (8 * (16 * KIB - 1)) == 0
    assert not result.findings(state="lost")
    assert not result.gaps


@only_the_agent
def test_threads_that_live_for_a_moment_are_sampled_too(sampled):
    (finding,) = sampled("brief_threads").blamed
    assert finding["bytes"] == pytest.approx(1000 * 100 * 200, rel=0.25)


def test_children_are_sampled_whatever_their_environment(sampled):
    result = sampled("children")
    assert all(len(process["limits"]) == 1 for process in result.report["processes"])
    assert {finding["verdict"] for finding in result.blamed} == {"growing"}
    assert open_bytes(result, "by_malloc") == pytest.approx(16 * MIB, rel=0.3)
    assert result.stderr.count("with --sample") == 1


def test_a_run_that_a_sampled_one_starts_is_whole(culeak):
    culeak.run("true", env={"CULEAK_SAMPLE": 1}).assert_clear()


def test_a_killed_program_lacks_no_scan(sampled):
    result = sampled("killed")
    assert (result.gaps, result.report["outcome"]) == ([], "doubt")


def test_no_format_gives_an_all_clear(sampled, culeak):
    assert sampled("pile", 2).report["outcome"] == "doubt"
    for name in "text", "json", "html", "sarif", "junit", "pprof", "issue":
        assert culeak.command("report", "--format", name, "-o", "report", "run.db").status == 0
        content = (culeak.folder / "report").read_bytes()
        text = (gzip.decompress(content) if name == "pprof" else content).decode(errors="replace")
        assert "--sample" in text or "sampled" in text, name
        for claim in "no leaks", "nothing of yours leaks", "whole run was checked", "Nothing to report":
            assert claim not in text, name
    assert culeak.command("report", "--error-exitcode=9", "--metrics", "run.prom", "run.db").status == 0
    assert "\nculeak_sampled{" in (culeak.folder / "run.prom").read_text()
    assert culeak.command("report", "--error-exitcode=9", "--fail-on", "doubt", "run.db").status == 9
    foreign = culeak.command("--sample", "--no-capture", "--leak-check", "full", "true")
    assert "ERROR SUMMARY" in foreign.stderr
    assert "0 bytes leaked" not in foreign.stderr


def test_a_diff_shows_only_what_is_beyond_chance(sampled, culeak):
    assert sampled("snapshots").status == 0
    sizes = [open_bytes(culeak.reporting("report", name), "by_calloc") for name in ("first.db", "level.db")]
    assert sizes == pytest.approx([64 * MIB] * 2, rel=0.1)
    level = culeak.reporting("diff", "first.db", "level.db")
    assert (level.entries, level.report["outcome"]) == ([], "doubt")
    assert "nothing is seen to grow" in level.stdout
    grown = culeak.reporting("diff", "first.db", "grown.db")
    assert len(grown.entries) == 1
    assert grown.one("by_malloc")["bytes"] == pytest.approx(8 * MIB, rel=0.1)


def write_sampled(path, sites, model, moments=None):
    """A made-up run, with the remark of one that was sampled."""
    write(path, moments or marks(40), sites)
    with closing(sqlite3.connect(model)) as real, closing(sqlite3.connect(path)) as capture, capture:
        ((code, figure),) = real.execute("SELECT code, figure FROM gaps")
        Writer(capture).add("gaps", code=code, figure=figure)
        capture.execute("UPDATE processes SET is_scanned = 0")
        capture.execute("DELETE FROM results")


@pytest.mark.parametrize(
    ("level", "gain", "is_replaced", "grows"),
    [
        (0, 5, False, True),
        (0, 3, False, False),
        (400, 5, False, True),
        (400, 35, True, False),
        (400, 50, True, True),
    ],
)
def test_a_rise_must_be_beyond_chance(sampled, culeak, level, gain, is_replaced, grows):
    def shape(work):
        size = (level + gain * work / 40) * MIB
        return size / 100, size, size / 100 * (1 + is_replaced)

    sampled("nothing")
    write_sampled(culeak.folder / "made.db", [Site(shape)], culeak.folder / "run.db")
    assert bool(culeak.reporting("report", "made.db").blamed) == grows


@pytest.mark.parametrize(
    ("level", "gain", "grew"), [(1, 5, True), (1, 3, False), (400, 35, False), (400, 50, True)]
)
def test_a_change_must_be_beyond_chance(sampled, culeak, level, gain, grew):
    sampled("nothing")
    for name, size in ("before.db", level * MIB), ("after.db", (level + gain) * MIB):
        write_sampled(
            culeak.folder / name, [Site(lambda _, size=size: (size / 100, size))], culeak.folder / "run.db"
        )
    assert bool(culeak.reporting("diff", "before.db", "after.db").entries) == grew


@pytest.mark.parametrize(("later_samples", "rule"), [(0, "growth"), (12, "unsure-rise")])
def test_a_busy_rise_may_be_the_loading_for_work_that_no_sample_saw(sampled, culeak, later_samples, rule):
    loading = timed(40, 3)
    moments = loading + timed(later_samples, 3, busy=0.001, after=loading[-1], works=False)
    sampled("nothing")
    site = Site(lambda work: (work, work * MIB))
    write_sampled(culeak.folder / "made.db", [site], culeak.folder / "run.db", moments)
    assert culeak.reporting("report", "made.db").one()["rule"] == rule


def test_gpu_resources_are_exact_and_never_called_lost(gpu):
    program = gpu.build("sampled")
    whole, result = gpu.run(program, "mixed"), gpu.run(program, "mixed", options=["--sample"])
    assert whole.one("hold_in_small_block", kind="device")["state"] == "reachable"
    assert whole.one("lose", kind="device")["state"] == "lost"
    for function in "hold_in_small_block", "lose":
        finding = result.one(function, kind="device")
        assert (finding["state"], finding["verdict"], finding["bytes"]) == ("unscanned", "held", 3 * MIB)
    assert sorted((f["verdict"], f["bytes"]) for f in result.blamed if f["verdict"] != "misuse") == [
        ("growing", 40 * 4096)
    ]
    assert result.one(verdict="misuse")["call"] == whole.one(verdict="misuse")["call"]


SCRIPT = """
import culeak, threading
seen = []
def serve(size):
    for _ in range(20_000 // size):
        seen.append(bytes(size))
for _ in range(600):
    thread = threading.Thread(target=serve, args=({},))
    thread.start(), thread.join()
    culeak.mark("request")
"""


@pytest.mark.parametrize(("size", "kind", "options"), [(2000, "host", ["--sample"]), (400, "object", [])])
def test_pythons_holder_is_named(culeak, size, kind, options):
    (culeak.folder / "app.py").write_text(SCRIPT.format(size))
    result = culeak.run(*options, sys.executable, "app.py")
    finding = max(result.blamed, key=lambda finding: finding["bytes"])
    assert (finding["kind"], finding["holder"]["path"]) == (kind, "seen[*]"), result.stderr
    assert finding["bytes"] == pytest.approx(12 * MIB, rel=0.3)


def test_the_pytest_plugin_refuses(culeak):
    result = culeak.run("--sample", sys.executable, "-m", "pytest", "-p", "culeak")
    assert result.status == pytest.ExitCode.USAGE_ERROR
    assert "can't tell what a test lost" in result.stderr
