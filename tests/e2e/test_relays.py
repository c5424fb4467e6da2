"""One buffer that grows from several lines is one growing finding."""

import pytest


@pytest.fixture
def relay(culeak, build):
    return lambda case, cycles, clock="mark": culeak.run(
        build("host/relay.cpp", "-std=c++17"), case, cycles, clock
    )


@pytest.mark.parametrize("cycles", [300, 700, 1000, 1500, 2500, 4000, 9000, 20000])
def test_a_string_that_several_lines_append_to(relay, cycles):
    result = relay("string", cycles)
    finding = result.one("append_lines", verdict="growing")
    assert result.blamed == [finding] and finding["bytes"] >= cycles * 1024


@pytest.mark.parametrize("cycles", [30, 100, 1000])
def test_a_buffer_that_several_lines_reallocate(relay, cycles):
    result = relay("realloc", cycles)
    (finding,) = result.blamed
    assert (finding["verdict"], finding["state"], finding["bytes"]) == ("growing", "reachable", cycles * 1024)
    assert finding["growth"]["bytes_per_cycle"] == 1024
    assert "reallocated ever larger here and at 2 other sites" in result.stderr


@pytest.mark.parametrize("cycles", [30, 100, 1000])
@pytest.mark.parametrize("last", ["often", "seldom"])
def test_a_line_that_mostly_holds_it_does_not_take_the_finding(relay, last, cycles):
    result = relay(f"ends-{last}", cycles)
    finding = result.one(f"resize_{last}", verdict="growing")
    assert result.blamed == [finding]
    assert (finding["state"], finding["bytes"]) == ("reachable", cycles * 1024)
    assert finding["growth"]["bytes_per_cycle"] == 1024
    assert "reallocated ever larger here and at 1 other site" in result.stderr


@pytest.mark.parametrize("cycles", [30, 300])
def test_a_line_that_also_keeps_other_blocks_keeps_its_finding(relay, cycles):
    assert relay("then-hoards", cycles).one("resize_often", verdict="growing")["count"] == 64


def test_without_marks(relay):
    assert relay("realloc", 300, "time").one(verdict="growing")["bytes"] == 300 * 1024


def test_marked_work_after_it_has_stopped_shows_that_it_is_bounded(relay):
    relay("load-then-work", 300, "time").assert_clean()
    assert relay("work-then-load", 300, "time").one(verdict="growing")["bytes"] == 300 * 1024


@pytest.mark.parametrize("cycles", [30, 100, 300, 1000, 3000])
@pytest.mark.parametrize("case", ["capped-string", "capped-realloc", "any-size", "flicker", "stages"])
def test_what_only_looks_like_one(relay, case, cycles):
    relay(case, cycles).assert_clean()


@pytest.fixture
def replace(culeak, build):
    return lambda *arguments: culeak.run(build("host/replace.c"), *arguments)


@pytest.mark.parametrize(("cycles", "clock"), [(40, "mark"), (300, "mark"), (3000, "mark"), (200, "time")])
@pytest.mark.parametrize("lines", [1, 3])
@pytest.mark.parametrize("case", ["free-first", "copy"])
def test_samples_that_catch_a_buffer_being_replaced(replace, case, lines, cycles, clock):
    (finding,) = replace(case, cycles, clock, lines).blamed
    assert (finding["verdict"], finding["bytes"]) == ("growing", 4096 + cycles * 1024)


def test_many_such_samples_in_a_row(replace):
    assert replace("in-step", 36, "mark", 1).one(verdict="growing")["bytes"] == 4096 + 36 * 1024


@pytest.mark.parametrize("cycles", [12, 40, 300, 3000])
@pytest.mark.parametrize("lines", [1, 3])
@pytest.mark.parametrize("case", ["capped", "any-size", "temporary"])
def test_a_replaced_buffer_that_does_not_grow(replace, case, lines, cycles):
    replace(case, cycles, "mark", lines).assert_clean()
