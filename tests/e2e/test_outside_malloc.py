"""Mappings, threads and descriptors, and the parts of the resident size."""

import subprocess

import pytest
from harness import line_of

MIB = 1 << 20
SOURCE = "host/outside_malloc.c"


@pytest.fixture
def run(culeak, build):
    def run_case(*arguments):
        result = culeak.run("--all", build(SOURCE), *arguments)
        assert result.status == 0, result.stderr
        return result

    return run_case


@pytest.mark.parametrize(
    ("case", "call", "release"),
    [
        ("shared", "mmap", "munmap"),
        ("committed", "mmap", "munmap"),
        ("raw", "mremap", "munmap"),
        ("segment", "shmat", "shmdt"),
        ("break", "sbrk", None),
    ],
)
def test_each_way_to_map_memory_can_leak(run, case, call, release):
    run(case, "clean").assert_clear()
    (leak,) = run(case).blamed
    assert (leak["kind"], leak["bytes"], leak["call"], leak["release"]) == ("mmap", MIB, call, release)


def test_a_pointer_to_a_reservation_keeps_what_was_carved_from_it(run):
    result = run("carved")
    result.assert_clear()
    assert sum(finding["bytes"] for finding in result.findings("carve", state="reachable")) == 3 * MIB


def test_memory_from_sbrk_holds_blocks(run):
    assert run("held-in-break").one(bytes=1234)["state"] == "reachable"


@pytest.mark.parametrize(("count", "verdict"), [(7, "harmless"), (8, "leak")])
def test_only_many_lost_views_of_files_are_a_leak(run, count, verdict):
    views = run("views", count).one("view_files", kind="file-view")
    assert (views["verdict"], views["state"], views["count"]) == (verdict, "lost", count)


@pytest.mark.parametrize("how", ["join", "detach", "try", "self", "born-detached", "c11"])
def test_a_thread_that_is_joined_or_detached_is_gone_when_it_ends(run, how):
    result = run("threads", how)
    result.assert_clear()
    assert not any(column["count"] for column in result.report["totals"]["thread"].values())


@pytest.mark.parametrize(("how", "state"), [("forget", "lost"), ("keep", "reachable")])
def test_an_ended_thread_is_lost_with_its_handle(run, how, state):
    threads = run("threads", how).one("run_threads", kind="thread")
    assert (threads["state"], threads["count"]) == (state, 20)


def test_threads_that_pile_up_are_said_to_wait_where_they_do(run):
    result = run("stuck")
    (threads,) = result.blamed
    assert (threads["verdict"], threads["count"], threads["growth"]["count_per_cycle"]) == ("growing", 30, 1)
    assert (
        f"waiting in wait_for_frame at outside_malloc.c:{line_of(SOURCE, 'pause();')}"
        in threads["explanation"]
    )


def test_each_part_of_the_resident_size(run):
    memory = run("parts").report["processes"][0]["memory"]["host"]
    parts = {line["part"]: line["bytes"] / MIB for line in memory["books"]["parts"]}
    assert sum(parts.values()) == pytest.approx(memory["resident_bytes"] / MIB, abs=2)
    # A huge page rounds each end of a range up by as much as 2 MiB.
    for part, least in {
        "in-use": 20.5,
        "idle": 30,
        "mapped": 10,
        "stacks": 4,
        "files": 0.5,
        "culeak": 4,  # Its table of blocks takes an eighth of a heap of 32 MiB.
    }.items():
        assert least <= parts[part] <= least + 6, parts
    assert parts["unexplained"] < 1


def test_a_remainder_that_rises_is_a_doubt(run):
    result = run("work", "unseen")
    (entry,) = result.entries
    assert (entry["outcome"], entry["parts"][0]["kind"]) == ("doubt", "host-rest")
    assert entry["growth"]["bytes_per_cycle"] == pytest.approx(MIB, rel=0.2)


def test_a_block_that_is_slowly_filled_is_no_remainder(run):
    run("work", "first-touch").assert_clear()


def test_descriptors_that_pile_up_are_named(run):
    descriptors = run("work", "descriptors").one(kind="descriptor")
    assert descriptors["growth"]["count_per_cycle"] == pytest.approx(3, rel=0.1)
    assert "/dev/zero" in descriptors["explanation"]


def test_a_child_that_keeps_the_gpu_open_is_pointed_out(culeak):
    (culeak.folder / "dev").mkdir()
    script = "exec 3>dev/nvidiactl; sleep 20 >/dev/null 2>&1 & echo $!"
    result = culeak.run("sh", "-c", script)
    subprocess.run(["kill", result.stdout.strip()], check=True)
    assert "/dev/nvidiactl is still open in it" in result.stderr
