"""`culeak diff` shows all that grew, and nothing that only moved."""

import pytest
from standin_driver import amount

pytest_plugins = ["standin_driver"]

FAILING = ["--error-exitcode", 9, "--fail-on", "leak,misuse,growing,gap"]


@pytest.fixture
def record(culeak, build):
    def record(name, *arguments, first_line=1000):
        culeak.run("-o", f"{name}.db", build("host/changes.c", f"-DFIRST_LINE={first_line}"), *arguments)

    return record


@pytest.fixture
def diff(culeak):
    return lambda before="before.db", after="after.db": culeak.reporting("diff", *FAILING, before, after)


def changes(result, function):
    return sorted((finding["verdict"], finding["bytes"]) for finding in result.findings(function))


def assert_nothing_grew(result):
    assert result.stdout.startswith("culeak: nothing grew") and result.status == 0, result.stdout


def assert_one_site_fails(result):
    assert result.stdout.startswith("culeak: 1 site grew") and result.status == 9, result.stdout


@pytest.mark.parametrize(("loses", "verdict"), [(1, "leak"), (0, "held")])
def test_what_one_line_frees_does_not_hide_what_another_adds(record, diff, loses, verdict):
    record("whole", "swap", loses)
    result = diff()
    assert changes(result, "swap_buffers") == [("held", -9000), (verdict, 500)]
    assert result.stdout.startswith("culeak: 1 site grew")


@pytest.mark.parametrize("first_line", [1000, 1001])
def test_a_block_that_was_held_and_is_now_lost(record, diff, first_line):
    record("before", "drop", 0)
    record("after", "drop", 1, first_line=first_line)
    assert changes(diff(), "keep_or_lose") == [("held", -700), ("leak", 700)]
    assert_one_site_fails(diff())
    assert_nothing_grew(diff("after.db", "before.db"))


def test_what_a_leak_holds_counts_as_its_growth(record, diff):
    record("before", "list", 1)
    record("after", "list", 9)
    assert amount(diff().one(verdict="leak")["includes"], "host") == (8000, 8)
    assert_one_site_fails(diff())
    assert_nothing_grew(diff("after.db", "before.db"))


def test_a_new_pile_that_is_freed_at_the_end(record, diff):
    record("before", "pile", 0)
    record("after", "pile", 1)
    assert changes(diff(), "pile_up") == [("growing", 40_000)]
    assert_one_site_fails(diff())
    assert_nothing_grew(diff("after.db", "after.db"))


def test_a_pile_that_was_freed_and_is_now_kept(record, diff):
    record("before", "pile", 1)
    record("after", "pile", 2)
    assert changes(diff(), "pile_up") == [("growing", 40_000)]


@pytest.mark.parametrize("first_line", [1000, 999, 1001, 1050])
def test_leaks_on_neighbouring_lines_are_followed_when_they_move(record, diff, first_line):
    record("before", "three", 0)
    record("after", "three", 0, first_line=first_line)
    assert_nothing_grew(diff())
    record("after", "three", 5, first_line=first_line)
    leak = diff().one("lose_three")
    assert (leak["verdict"], leak["bytes"], leak["stack"][0]["line"]) == ("leak", 5, first_line + 2)


@pytest.mark.parametrize("damaged", ["before", "after"])
def test_a_damaged_capture_on_either_side_is_a_gap(record, diff, tmp_path, damaged):
    for side in ("before", "after"):
        (tmp_path / side).mkdir()
        record(f"{side}/0", "drop", 0)
    (tmp_path / damaged / "1.db").write_bytes((tmp_path / "after/0.db").read_bytes()[:3000])
    result = diff("before", "after")
    assert result.stdout.startswith("culeak: can't tell what grew") and result.status == 9


def test_a_new_failed_release_of_an_old_leak_is_listed(gpu, diff):
    for name, fails in (("before.db", 0), ("after.db", 1)):
        gpu.run("changes", "lost_buffer", options=["-o", name], env={"TRIES_TO_FREE": fails})
    assert "MISUSE 1" in diff().stdout
    assert_one_site_fails(diff())
