"""What grows and what only seems to, by each kind of cycle."""

import sqlite3
from contextlib import closing

import pytest
from harness import CUDA, functions, line_of

CYCLES = 300


@pytest.fixture
def grow(culeak, build):
    return lambda shape, clock="mark", cycles=CYCLES: culeak.run(
        "--all", build("host/growth.c"), shape, cycles, clock
    )


def rate(finding):
    growth = finding["growth"]
    return growth["trend"], growth["cycle"], growth["bytes_per_cycle"], growth["count_per_cycle"]


@pytest.mark.parametrize(
    ("shape", "site", "verdict", "kind", "state", "bytes_per_cycle", "count_per_cycle"),
    [
        ("kept", "allocate", "growing", "host", "reachable", 1024, 1),
        ("lost", "allocate", "leak", "host", "lost", 1024, 1),
        ("released", "allocate", "growing", "host", "released", 1024, 1),
        ("vector", "resize_vector", "growing", "host", "reachable", 1024, 0),
        ("mapped", "map", "growing", "mmap", "reachable", 65536, 1),
    ],
)
def test_steady_growth_has_an_exact_rate(
    grow, shape, site, verdict, kind, state, bytes_per_cycle, count_per_cycle
):
    result = grow(shape)
    finding = result.one(site, verdict=verdict, kind=kind, state=state)
    assert result.blamed == [finding]
    assert finding["bytes"] == CYCLES * bytes_per_cycle
    assert rate(finding) == ("rising", "request", bytes_per_cycle, count_per_cycle)
    assert 'per "request"' in result.stderr


def test_rate_is_exact_after_the_history_is_thinned(grow):
    assert rate(grow("kept", cycles=25000).one(verdict="growing")) == ("rising", "request", 1024, 1)


def test_numbered_marks_are_one_cycle(grow):
    assert rate(grow("kept", "numbered").one(verdict="growing")) == ("rising", "request", 1024, 1)


def test_doubling_vector_is_growing(grow):
    assert grow("doubling").one("resize_vector", verdict="growing")["bytes"] == 512 * 1024


def test_slow_leak_under_noise_is_growing(grow):
    growth = grow("slow-under-noise").one("allocate", verdict="growing")["growth"]
    assert growth["bytes_per_cycle"] == pytest.approx(512, rel=0.25)


def test_a_rise_that_chance_could_explain_is_named_but_not_blamed(grow, culeak, build):
    brief = grow("zigzag", cycles=12)
    growth = brief.one("allocate", verdict="held")["growth"]
    assert (growth["trend"], growth["doubtful"]) == ("unknown", True)
    result = culeak.run(build("host/growth.c"), "zigzag", 12, "mark")
    (entry,) = result.entries
    assert (entry["outcome"], entry["line"]) == ("doubt", line_of("host/growth.c", "*allocate(void)"))
    assert result.stderr.startswith("culeak: nothing of yours leaks in ") and "DOUBT 1" in result.stderr
    longer = grow("zigzag", cycles=40)
    assert longer.one("allocate", verdict="growing") and "DOUBT" not in longer.stderr


@pytest.mark.parametrize(
    ("shape", "cycles", "trend"),
    [
        ("once", CYCLES, "once"),
        ("warm-up", CYCLES, "bounded"),
        ("cache", CYCLES, "bounded"),
        ("sawtooth", CYCLES, "bounded"),
        ("noise", CYCLES, "bounded"),
        ("load-then-work", CYCLES, "bounded"),
        ("kept", 7, "unknown"),
    ],
)
def test_not_growing(grow, shape, cycles, trend):
    result = grow(shape, cycles=cycles)
    growth = result.one("allocate", verdict="held")["growth"]
    assert (growth["trend"], growth["doubtful"]) == (trend, False)
    result.assert_clean()


def test_history_follows_a_site_that_keeps_returning_to_its_old_total(culeak, build):
    culeak.run("--all", "-o", "run.db", build("host/growth.c"), "blinking", 21, "mark")
    query = """SELECT samples.cycle, points.count FROM points
               JOIN samples ON samples.rowid = points.sample JOIN series ON series.rowid = samples.series
               WHERE series.name = 'request' ORDER BY samples.cycle"""
    with closing(sqlite3.connect(culeak.folder / "run.db")) as capture:
        assert capture.execute(query).fetchall() == [(cycle, cycle % 2) for cycle in range(1, 22)]


def test_balanced_mappings_leave_nothing(grow):
    assert not grow("unmapped").findings("map")


def test_growth_by_the_programs_own_rhythm(grow):
    assert rate(grow("kept", "rhythm", 100).one("allocate", verdict="growing")) == (
        "rising",
        "iteration",
        1024,
        1,
    )


@pytest.mark.parametrize("shape", ["released", "lingers"])
def test_an_unmarked_pile_that_the_program_frees_is_a_peak(grow, shape):
    result = grow(shape, "rhythm", 200)
    assert result.one("allocate", state="released")["verdict"] == "held"
    result.assert_clear()


@pytest.mark.parametrize(
    ("shape", "clock"),
    [("cache", "rhythm"), ("load-then-work", "rhythm"), ("phase", "rhythm"), ("kept", "none")],
)
def test_not_growing_without_marks(grow, shape, clock):
    grow(shape, clock, 100).assert_clean()


@pytest.mark.skipif(not (CUDA / "include/nvtx3").exists(), reason="the CUDA toolkit's NVTX is not installed")
def test_growth_by_nvtx_ranges(culeak, build):
    program = build("host/growth.c", "-DWITH_NVTX", f"-I{CUDA}/include")
    finding = culeak.run(program, "kept", CYCLES, "nvtx").one("allocate", verdict="growing")
    assert rate(finding) == ("rising", "request", 1024, 1)
    culeak.run(program, "cache", CYCLES, "nvtx").assert_clean()


def test_growth_by_loads(culeak, build):
    plugin = build("host/plugin.c", "-shared", "-fPIC", name="libplugin.so")
    result = culeak.run(build("host/loader.c"), "unload", 12, "plugin_keep", plugin)
    assert rate(result.one("plugin_keep", verdict="leak", count=12)) == ("rising", "load", 640, 1)


def test_probe_load(culeak, build):
    leaky = build("host/plugin.c", "-shared", "-fPIC", "-DIMPOSTOR", name="libleaky.so")
    result = culeak.reporting("probe", "load", leaky, "--cycles", 12)
    finding = result.one(state="lost", module="libleaky.so", count=12)
    assert (result.status, functions(finding["stack"])[0]) == (0, "make_table")
    assert rate(finding) == ("rising", "load", 72704, 1)

    tidy = culeak.reporting("probe", "load", build("host/plugin.c", "-shared", "-fPIC", name="libplugin.so"))
    assert all(finding["growth"]["trend"] != "rising" for finding in tidy.report["findings"])
    tidy.assert_clean()


def test_memory_figures_add_up(grow):
    result = grow("kept")
    memory = result.report["processes"][0]["memory"]
    assert memory["host"]["tracked_bytes"] == CYCLES * 1024
    assert memory["host"]["resident_bytes"] > 0
    assert (memory["gpu"]["tracked_bytes"], memory["gpu"]["nvml_bytes"]) == (0, None)
