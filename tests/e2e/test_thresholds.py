"""Each figure in src/analysis/thresholds.h, with a made-up run on either side of it."""

import sqlite3
from contextlib import closing
from dataclasses import replace

import pytest
from synthetic import INTERPRETER, Moment, Site, Writer, marks, timed, write

KIB, MIB = 1 << 10, 1 << 20


def blocks(size, **options):
    """One more block for each unit of work."""
    return Site(lambda work: (work, work * size), **options)


def buffer(step, **options):
    """One block that is reallocated for each unit of work."""
    return Site(lambda work: (1, work * step, work), **options)


def until(end, size, **options):
    return Site(lambda work: (min(work, end), min(work, end) * size), **options)


def epochs(length, size, most):
    """One more block after each epoch, but for the last, which no mark follows."""
    return Site(lambda work: (count := min((work - 1) // length, most), count * size))


def single(at, size, **options):
    return Site(lambda work: (work >= at, (work >= at) * size), **options)


def then(first, count, seconds, **options):
    return [*first, *timed(count, seconds, after=first[-1], **options)]


def after_marks(launches, seconds=1):
    """100 launches in marked work that keeps nothing, and then some more that do."""
    marked = [Moment(0, i / 100, i / 100, 5 * i, "step") for i in range(1, 21)]
    return then(marked, 12, seconds, busy=0.001, launches=launches)


def relay(size, turn=1, lines=3, cycles=40):
    """A buffer that passes to the next line every `turn` cycles, and is `size` in the end."""

    def holder(line):
        def shape(work):
            holds = (work - 1) // turn % lines == line
            return (
                holds,
                holds * size * work / cycles,
                max(0, (work - 1 - line * turn) // (turn * lines) + 1) * 2,
            )

        return Site(shape, line=line + 1)

    return [holder(line) for line in range(lines)]


def with_gap(length):
    """A growing buffer that its last samples miss, as it is being replaced."""
    return Site(lambda work: (0, 0, work) if 40 - length < work <= 40 else (1, work * MIB, work))


def uneven_cpu(stop):
    """Each unit of work takes more processor time than the last. The pile rises until `stop`."""
    return [
        Moment(min(i, stop), i / 10, (1.15**i if i <= stop else 1.15**stop * (1 + (i - stop) / 40)) / 1000)
        for i in range(1, 41)
    ]


def lost_beside_work(samples):
    """A library's call loses a block at first, and goes on allocating for so many samples."""
    return [
        single(1, 64, state="lost", in_library=True),
        Site(lambda work: (0, 0, min(work, 1 + samples)), in_library=True),
    ]


def load_then_serve(busy):
    """A pile rises for a second, and then another site begins light work."""
    moments = [*timed(20, 1, busy=busy), *timed(20, 3, busy=0.0001, after=Moment(20, 1, busy))]
    return moments, [until(20, MIB), Site(lambda work: (0, 0, max(work - 20, 0)), line=2, first_seconds=1.1)]


def at_once(count, size):
    return timed(1, 0.01), [Site(lambda work: (count, count * size))]


GROWTH, SMALL = "growth", "small-growth"
LAUNCHES = timed(41, 0.1, launches=410)

# By threshold: moments, sites, and the rule that the worst finding gets.
CASES = {
    "MATTERING_BYTES": [
        (LAUNCHES, [blocks(30 * KIB, in_library=True)], GROWTH),
        (LAUNCHES, [blocks(20 * KIB, in_library=True)], SMALL),
    ],
    "DRIVERS_RISE_BYTES": [
        (LAUNCHES, [blocks(4 * MIB, kind="driver")], GROWTH),
        (LAUNCHES, [blocks(2 * MIB, kind="driver")], SMALL),
    ],
    "SAMPLED_BYTES": [
        (LAUNCHES, [Site(lambda work: (1000 * work, work * 128 * KIB), kind="object")], GROWTH),
        (LAUNCHES, [Site(lambda work: (1000 * work, work * 80 * KIB), kind="object")], SMALL),
    ],
    "TUNING_BYTES": [
        (LAUNCHES, [blocks(500 * KIB, has_line=False)], GROWTH),
        (LAUNCHES, [blocks(300 * KIB, has_line=False)], "brief-rise"),
    ],
    "TUNING_HANDLES": [
        (LAUNCHES, [Site(lambda work: (4 * work, 0), kind="stream", has_line=False)], GROWTH),
        (LAUNCHES, [Site(lambda work: (2 * work, 0), kind="stream", has_line=False)], "brief-rise"),
    ],
    "FILLING_SECONDS": [
        (timed(40, 1.5, busy=0.1), [blocks(10 * KIB)], GROWTH),
        (timed(40, 3), [blocks(10 * KIB)], GROWTH),
        (timed(40, 1.5), [blocks(10 * KIB)], SMALL),
    ],
    "MATTERING_HANDLES": [
        (marks(12), [blocks(0, kind="stream")], GROWTH),
        (marks(28), [Site(lambda work: (work // 4 + 1, 0), kind="stream")], SMALL),
    ],
    "MATTERING_BYTES_PER_SECOND": [
        (marks(40, seconds=12), [blocks(10_000)], GROWTH),
        (marks(40, seconds=12), [blocks(6_000)], SMALL),
    ],
    "PILING_BYTES": [(marks(40, 0.01), [blocks(500)], GROWTH), (marks(40, 0.01), [blocks(350)], SMALL)],
    "PILING_BYTES_PER_CYCLE": [
        (timed(41, 0.1, launches=410), [buffer(1600)], GROWTH),
        (timed(41, 0.1, launches=410), [buffer(1000)], SMALL),
    ],
    "UNJUDGED_BYTES": [(*at_once(1000, 80 * KIB), "unjudged-pile"), (*at_once(1000, 50 * KIB), "in-use")],
    "UNJUDGED_BLOCKS": [(*at_once(300, MIB), "unjudged-pile"), (*at_once(200, MIB), "in-use")],
    "LOADING_SHARE_OF_A_CORE": [(*load_then_serve(0.3), "unsure-rise"), (*load_then_serve(0.2), GROWTH)],
    "MIN_CYCLES": [(marks(8), [blocks(MIB)], GROWTH), (marks(7), [blocks(MIB)], "unsure-rise")],
    "MIN_UNSURE_CYCLES": [(marks(4), [blocks(MIB)], "unsure-rise"), (marks(3), [blocks(MIB)], "in-use")],
    "TREND_EVEN_FACTOR": [
        (marks(40), [epochs(10, 40 * MIB, 4)], "unsure-rise"),
        (marks(40), [epochs(10, 20 * MIB, 4)], "in-use"),
        (marks(44), [epochs(10, 40 * MIB, 3)], "in-use"),
    ],
    "TREND_DYING_SHARE_OF_SECOND": [
        (marks(40), [Site(lambda work: (min(work, 16), min(work, 16) * MIB + work * 8))], SMALL),
        (marks(40), [Site(lambda work: (work, min(work, 16) * MIB + work * 64 * KIB))], GROWTH),
    ],
    "MIN_RISE_SECONDS": [
        (timed(20, 0.32), [blocks(MIB)], GROWTH),
        (timed(20, 0.22), [blocks(MIB)], "in-use"),
    ],
    "BRIEF_SECONDS": [
        (timed(40, 12), [blocks(MIB, left=0)], "long-peak"),
        (timed(40, 8), [blocks(MIB, left=0)], "peak"),
        (timed(40, 8), [blocks(2 * MIB, left=0)], "long-peak"),
        (timed(40, 1.5), [blocks(2 * MIB, left=0)], "peak"),
    ],
    "MIN_SEQUEL_SHARE": [
        (after_marks(30), [blocks(MIB)], GROWTH),
        (after_marks(19), [blocks(MIB)], "in-use"),
        (after_marks(19, seconds=12), [blocks(MIB)], GROWTH),
    ],
    "LAST_PART_SHARE": [(uneven_cpu(37), [blocks(MIB)], GROWTH), (uneven_cpu(31), [blocks(MIB)], "in-use")],
    "WAITING_SHARE_OF_A_CORE": [
        (then(timed(20, 1, busy=0.5), 20, 600, busy=0.004, works=False), [blocks(MIB)], GROWTH),
        (then(timed(20, 1, busy=0.5), 20, 600, busy=0.007, works=False), [blocks(MIB)], "in-use"),
    ],
    "WAITING_SHARE_OF_WORK": [
        (then(timed(20, 1, busy=0.004), 20, 60, busy=0.0008, works=False), [blocks(MIB)], GROWTH),
        (then(timed(20, 1, busy=0.004), 20, 60, busy=0.0013, works=False), [blocks(MIB)], "in-use"),
    ],
    "TAKEN_OVER_SHARE": [
        (marks(40), [blocks(MIB), Site(lambda work: (41 - work, (41 - work) * MIB * 0.4, 40))], GROWTH),
        (marks(40), [blocks(MIB), Site(lambda work: (41 - work, (41 - work) * MIB, 40))], "in-use"),
    ],
    "SUM_OVER_STEADY_FACTOR": [
        (marks(40, 600), [blocks(20 * KIB), *(single(at, 30 * KIB) for at in range(1, 41))], GROWTH),
        (marks(40, 600), [blocks(20 * KIB), *(single(at, 14 * KIB) for at in range(1, 41))], SMALL),
    ],
    "STEADY_PARTS": [
        (marks(41), [single(at, MIB) for at in range(1, 42, 5)], GROWTH),
        (marks(41), [single(at, MIB) for at in range(1, 42, 10)], "in-use"),
    ],
    "FREED_SHARE": [
        (timed(40, 2), [blocks(MIB, left=0.6)], GROWTH),
        (timed(40, 2), [blocks(MIB, left=0.4)], "peak"),
    ],
    "RAN_AGAIN_SAMPLES": [
        (timed(20, 1), lost_beside_work(7), "loss-beneath-call"),
        (timed(20, 1), lost_beside_work(8), "excused-loss"),
    ],
    "RELAY_SAMPLES_PER_SITE": [
        (marks(40), relay(4 * MIB, turn=4, lines=10), GROWTH),
        (marks(40), relay(4 * MIB, turn=2, lines=20), "in-use"),
    ],
    "IN_FLIGHT_MAX_SAMPLES": [
        ([*marks(40), Moment(41, 1.01, 1.01)], [with_gap(4)], GROWTH),
        ([*marks(40), Moment(41, 1.01, 1.01)], [with_gap(6)], "in-use"),
    ],
}


@pytest.fixture
def judge(culeak):
    def judge(moments, sites, parts=None):
        (culeak.folder / "run.db").unlink(missing_ok=True)
        write(culeak.folder / "run.db", moments, sites, parts)
        return culeak.reporting("report", "--all", "run.db")

    return judge


@pytest.mark.parametrize(
    ("collected", "highest", "is_avoidable"), [(100, 380, True), (100, 420, False), (60, 100, False)]
)
def test_a_peak_is_worth_avoiding_if_it_is_large_and_counts(culeak, collected, highest, is_avoidable):
    write(path := culeak.folder / "run.db", LAUNCHES, [single(0, MIB, kind="tensor")])
    with closing(sqlite3.connect(path)) as capture, capture:
        capture.execute("UPDATE processes SET peak_bytes = ?", [highest * MIB])
        Writer(capture).add("tallies", site=1, meaning=1, occasions=2, count=10, bytes=collected * MIB)
    assert bool(culeak.reporting("report", path).findings(rule="avoidable-peak")) == is_avoidable


@pytest.mark.parametrize(
    ("step_kib", "seen_kib", "entries"), [(128, 0, 1), (128, 512, 1), (128, 2048, 2), (512, 512, 2)]
)
def test_a_few_objects_with_no_holder_of_their_own_were_reused_by_the_pile(
    culeak, step_kib, seen_kib, entries
):
    sites = [
        Site(lambda work, step=step: (1000 * work, work * step * KIB), kind="object", line=line)
        for line, step in ((1, 1024), (2, step_kib))
    ]
    write(path := culeak.folder / "run.db", LAUNCHES, sites)
    with closing(sqlite3.connect(path)) as capture, capture:
        for site, name, size in (1, "rows[*]", 40 * MIB), (2, "batch[*]", seen_kib * KIB):
            if size:
                Writer(capture).add(
                    "paths", site=site, holder=name, whole=name, length=99, count=99, bytes=size
                )
    result = culeak.reporting("report", path)
    assert (len(result.entries), result.entries[0]["holder"]["path"]) == (entries, "rows[*]"), result.stdout


@pytest.mark.parametrize(
    ("moments", "size", "interpreter", "has_entry"),
    [
        (timed(40, 12), 10_000, "elsewhere", False),
        (timed(40, 12, launches=400), 10_000, "elsewhere", False),
        (timed(40, 12), 30_000, "elsewhere", True),
        (marks(40, 12), 10_000, "elsewhere", True),
        (timed(40, 12), 10_000, "on the stack", True),
        (timed(40, 12), 10_000, None, True),
    ],
)
def test_the_pace_of_a_frameworks_thread_matters_only_by_marks(culeak, moments, size, interpreter, has_entry):
    path = culeak.folder / "run.db"
    write(path, moments, [blocks(size, has_line=False)])
    with closing(sqlite3.connect(path)) as database, database:
        if interpreter:
            python = Writer(database).add("modules", path="/usr/bin/python3", build_id="", maker=INTERPRETER)
        if interpreter == "on the stack":
            database.execute("UPDATE frames SET module = ?", (python,))
    result = culeak.reporting("report", path)
    assert bool(result.entries) == has_entry, result.stdout


@pytest.mark.parametrize("threshold", CASES)
def test_either_side(judge, threshold):
    for moments, sites, rule in CASES[threshold]:
        result = judge(moments, sites)
        assert result.report["findings"][0]["rule"] == rule, result.stdout


@pytest.mark.parametrize(
    ("kind", "size", "has_line", "rule"),
    [
        ("host", 50 * KIB, False, SMALL),
        ("host", 200 * KIB, False, "brief-rise"),
        ("host", 50 * KIB, True, GROWTH),
        ("tensor", 50 * KIB, False, GROWTH),
    ],
)
def test_a_frameworks_late_burst_gains_no_more_than_was_seen(judge, kind, size, has_line, rule):
    def burst(work):
        count = 1 + min(work // 4, 2) + max(work - 37, 0)
        return count, count * size

    site = Site(burst, kind=kind, has_line=has_line, in_library=True)
    assert judge(LAUNCHES, [site]).report["findings"][0]["rule"] == rule


def test_a_rise_that_begins_late_matters_by_its_present_pace(judge):
    late = Site(lambda work: (count := 1 + max(work - 50, 0), count * 50 * KIB))
    assert judge(marks(60, seconds=60), [late]).blamed


def test_handles_that_each_have_a_stack_of_their_own_gain_together(judge):
    assert judge(marks(37), [single(at, 0, kind="stream") for at in range(1, 38, 4)]).blamed


@pytest.mark.parametrize(
    ("bursts", "size", "has_line", "rule"),
    [
        (4, MIB, False, "start-up"),
        (12, MIB, False, "brief-rise"),
        (4, 32 * MIB, False, GROWTH),
        (4, MIB, True, GROWTH),
    ],
)
def test_a_frameworks_few_stages_of_tuning_are_start_up(judge, bursts, size, has_line, rule):
    moments = then(timed(10, 5, launches=10), bursts + 1, 3, launches=1200)
    sites = [single(at, size, has_line=has_line, in_library=True) for at in (1, *range(11, 11 + bursts))]
    assert judge(moments, sites).report["findings"][0]["rule"] == rule


@pytest.mark.parametrize("is_seen_nameless", [False, True])
def test_local_memory_has_its_kernels_name_though_a_sample_saw_it_without(culeak, is_seen_nameless):
    nameless = Site(lambda work: (seen := is_seen_nameless and work == 2, seen * 100 * MIB, 1), kind="local")
    write(path := culeak.folder / "run.db", LAUNCHES, [nameless, single(3, 100 * MIB, kind="local")])
    with closing(sqlite3.connect(path)) as capture, capture:
        capture.execute("UPDATE sites SET call = iif(rowid = 1, 'cuLaunchKernel', 'deep')")
    assert "the launch of deep in work at app.c:1" in culeak.reporting("report", path).stdout


def test_small_blocks_are_not_followed_from_line_to_line(judge):
    for size, is_followed in (16 * KIB, True), (3 * KIB, False):
        trends = [finding["growth"]["trend"] for finding in judge(marks(40), relay(size, turn=2)).findings()]
        assert ("rising" in trends) == is_followed


def test_stages_that_each_allocate_once_are_no_buffer_that_is_handed_on(judge):
    def stage(line):
        return Site(
            lambda work: ((holds := (work - 1) // 4 == line), holds * (line + 1) * MIB, 1), line=line + 1
        )

    judge(marks(40), [stage(line) for line in range(10)]).assert_clear()


@pytest.mark.parametrize(("rare_size", "iterations"), [(MIB, 10), (MIB // 4, 40)])
def test_an_iteration_is_that_of_the_least_busy_site_that_gains_much(judge, rare_size, iterations):
    rare = Site(lambda work: (work // 4, work // 4 * rare_size))
    result = judge(timed(40, 2), [blocks(MIB), rare])
    assert result.one(verdict="growing", count=40)["growth"]["count_per_cycle"] == 40 / iterations


@pytest.mark.parametrize(("reallocations", "cycle"), [(80, "iteration"), (40, "second")])
def test_a_few_reallocations_are_no_iterations(judge, reallocations, cycle):
    result = judge(timed(40, 2), [Site(lambda work: (1, work * MIB, work * reallocations // 40))])
    assert result.one(verdict="growing")["growth"]["cycle"] == cycle


@pytest.mark.parametrize(("share", "verdict"), [(0.3, "growing"), (0.2, "held")])
def test_a_minor_part_of_a_site_has_no_share_in_its_growth(judge, share, verdict):
    assert judge(marks(40), [blocks(MIB, possible=share)]).one(state="possible")["verdict"] == verdict


def test_small_rises_of_many_lines_matter_together_and_are_one_entry(judge):
    def lines(count):
        return [blocks(300, line=line + 1) for line in range(count)]

    (entry,) = judge(marks(40), lines(100)).entries
    assert (entry["verdict"], entry["bytes"]) == ("growing", 100 * 40 * 300)
    judge(marks(40), lines(80)).assert_clear()


def test_a_few_steps_among_many_marks_are_a_doubt(judge):
    result = judge(marks(39), [Site(lambda work: (work // 10 + 1, (work // 10 + 1) * MIB))])
    assert [entry["outcome"] for entry in result.entries] == ["doubt"]


def test_a_moments_saving_does_not_undo_light_work(judge):
    serving = timed(40, 4, busy=0.002)
    assert judge(then(serving, 2, 0.05, works=False), [blocks(MIB)]).blamed
    judge(then(serving, 20, 2, works=False), [blocks(MIB)]).assert_clear()


def test_a_large_loss_is_not_passed_over_because_its_call_went_on(judge):
    sites = [single(1, 50 * MIB, state="lost", in_library=True), lost_beside_work(15)[1]]
    (entry,) = judge(timed(20, 1), sites).entries
    assert (entry["verdict"], entry["outcome"], entry["line"]) == ("upstream", "doubt", 1)


def test_a_pause_does_not_end_marked_growth_but_later_marks_do(judge):
    assert judge(then(marks(40), 20, 3600, works=False), [blocks(MIB)]).blamed
    later = [Moment(40, 1 + i / 40, 1 + i / 40, mark="serve") for i in range(1, 41)]
    judge([*marks(40, name="load"), *later], [blocks(MIB)]).assert_clear()


def test_what_comes_before_the_first_launch_takes_no_time(judge):
    start_up = timed(20, 30)
    judge(then(start_up, 20, 0.5, launches=200), [until(20, MIB)]).assert_clear()
    assert judge(start_up, [until(20, MIB)]).blamed


def test_the_sites_of_a_line_are_summed_and_lines_are_ranked_by_bytes(judge):
    sites = [
        blocks(MIB, line=1),
        blocks(2 * MIB, line=1),
        blocks(4 * MIB, line=2),
        single(1, 100, line=3, state="lost"),
    ]
    result = judge(marks(20), sites)
    entries = [
        (e["line"], e["bytes"], e["growth"]["bytes_per_cycle"], len(e["findings"])) for e in result.entries
    ]
    assert entries == [(2, 80 * MIB, 4 * MIB, 1), (1, 60 * MIB, 3 * MIB, 2), (3, 100, 0, 1)]
    assert result.stdout.startswith("culeak: 1 leak and 2 growing sites in ")
    for entry in result.entries:
        assert [finding["id"] for finding in result.findings(entry=entry["id"])] == entry["findings"]


def with_figures(moments, **shapes):
    return [
        replace(m, figures={name: round(shape(m.work)) for name, shape in shapes.items()}) for m in moments
    ]


def remainders(result):
    return [finding["kind"] for finding in result.findings(rule="rising-remainder")]


def resident(step, blocks_step=0, moments=LAUNCHES):
    return with_figures(
        moments,
        resident_bytes=lambda work: MIB + work * step,
        file_bytes=lambda work: MIB,
        host_bytes=lambda work: work * blocks_step,
    )


def test_a_remainder_must_gain_enough_and_be_no_start_up(judge):
    assert remainders(judge(resident(MIB), [])) == ["host-rest"]
    judge(resident(MIB / 2), []).assert_clear()
    assert remainders(judge(resident(MIB, moments=timed(41, 12)), [])) == ["host-rest"]
    judge(resident(MIB, moments=timed(41, 8)), []).assert_clear()


def test_what_comes_with_small_blocks_is_no_remainder(judge):
    assert remainders(judge(resident(5 * MIB, MIB), [])) == ["host-rest"]
    assert remainders(judge(resident(3 * MIB, MIB), [])) == []


def test_the_parts_at_the_end_say_what_a_remainder_is(judge):
    in_use, idle, unexplained = 0, 1, 7
    assert remainders(judge(resident(MIB), [], {idle: 40 * MIB})) == ["idle-heap"]
    assert remainders(judge(resident(MIB), [], {unexplained: 40 * MIB})) == ["host-rest"]
    assert remainders(judge(resident(MIB), [], {in_use: 40 * MIB})) == []


@pytest.mark.parametrize(("step", "count"), [(3 * MIB, 1), (2 * MIB, 0)])
def test_what_any_fork_of_pytorch_copies_is_no_rise(judge, step, count):
    assert len(remainders(judge(with_figures(LAUNCHES, copied_bytes=lambda work: work * step), []))) == count


@pytest.mark.parametrize(("step", "kinds"), [(200, ["descriptor"]), (40, [])])
def test_descriptors_in_a_run_too_short_for_a_trend(judge, step, kinds):
    assert remainders(judge(with_figures(timed(3, 0.05), descriptors=lambda work: work * step), [])) == kinds


@pytest.mark.parametrize(
    ("counts", "lost", "entries"),
    [
        ((3, 200, 400, 600), 300, 2),
        ((3, 200, 400, 600), 850, 1),
        ((3, 200, 400, 600), 4000, 2),
        ((3, 3, 3, 355), 4000, 1),
    ],
)
def test_lost_handles_and_about_as_many_descriptors_are_one_entry(judge, counts, lost, entries):
    handles = Site(lambda work: (lost, lost * 100), state="lost", in_library=True)
    result = judge(with_figures(timed(4, 0.2), descriptors=lambda work: counts[work - 1]), [handles])
    assert remainders(result) == ["descriptor"] and len(result.report["entries"]) == entries
    assert len(result.blamed) == 1


@pytest.mark.parametrize(("step", "kinds"), [(4, ["descriptor"]), (2, [])])
def test_a_few_dozen_descriptors_are_no_pile(judge, step, kinds):
    assert remainders(judge(with_figures(LAUNCHES, descriptors=lambda work: work * step), [])) == kinds


@pytest.mark.parametrize(
    ("requested", "measured", "source"),
    [
        (100, 120, "requests"),
        (100, 125, "nvml-differs"),
        (10000, 10500, "requests"),
        (10000, 10600, "nvml-differs"),
    ],
)
def test_how_far_nvml_may_be_from_the_requests(judge, requested, measured, source):
    moments = with_figures(LAUNCHES, nvml_bytes=lambda work: measured * MIB, nvml_is_current=lambda work: 1)
    result = judge(moments, [single(0, requested * MIB, kind="driver"), single(0, MIB, kind="stream")])
    assert bool(result.findings(kind="driver")) == (source == "requests")


def test_one_sample_that_differs_from_nvml_is_overlooked(judge):
    moments = with_figures(
        LAUNCHES, nvml_bytes=lambda work: (100 if work < 41 else 900) * MIB, nvml_is_current=lambda work: 1
    )
    assert judge(moments, [single(0, 100 * MIB, kind="driver")]).findings(kind="driver")


@pytest.mark.parametrize(("idle", "in_use", "is_noted"), [(70, 60, True), (60, 50, False), (70, 80, False)])
def test_what_malloc_keeps_is_noted_if_it_is_much_and_most(judge, idle, in_use, is_noted):
    assert ("malloc_trim" in judge(LAUNCHES, [], {0: in_use * MIB, 1: idle * MIB}).stdout) == is_noted
