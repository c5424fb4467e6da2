"""How culeak's cost grows with blocks, sites and threads, and how long a snapshot stops the program."""

import re
from statistics import median

from measure import CULEAK, NATIVE, measure, print_table, program, progress

SIZES = {"blocks": 1_000_000, "sites": 100_000, "threads": 100}
FACTOR = 10
SNAPSHOT_BLOCKS = 5_000_000
SNAPSHOT_LISTS = (5_000, 1)


def costs(what: str, count: int, rounds: int) -> tuple[float, float]:
    """The whole command's seconds, and its peak's bytes above the native run's."""
    command = [program("scale"), what, str(count)]
    pairs = [(measure(NATIVE, command), measure(CULEAK, command)) for _ in range(rounds)]
    extra_mib = median(checked.peak_mib - native.peak_mib for native, checked in pairs)
    return median(checked.seconds for _, checked in pairs), extra_mib * 2**20


def growth_row(what: str, rounds: int) -> list[str]:
    progress(f"scale: {what}")
    few, many = SIZES[what], SIZES[what] * FACTOR
    (short, small), (long, large) = costs(what, few, rounds), costs(what, many, rounds)
    return [
        f"{few:,} to {many:,} {what}",
        f"{short:.2f} to {long:.2f} s ({long / short:.1f}x)",
        f"{small / 2**20:.0f} to {large / 2**20:.0f} MiB",
        f"{(large - small) / (many - few):,.0f} B",
    ]


def snapshot_row(lists: int, rounds: int) -> list[str]:
    command = [program("scale"), "snapshot", str(SNAPSHOT_BLOCKS), str(lists)]
    outputs = "".join(measure(CULEAK, command).output for _ in range(rounds))
    return [f"{lists:,}", f"{median(map(float, re.findall(r'([0-9.]+) s stopped', outputs))):.2f} s"]


def run(rounds: int) -> None:
    growth = [growth_row(what, rounds) for what in SIZES]
    print_table("Ten times the load, under culeak", ["load", "time", "RSS above native", "each"], growth)
    snapshots = [snapshot_row(lists, rounds) for lists in SNAPSHOT_LISTS]
    print_table(f"A snapshot of {SNAPSHOT_BLOCKS:,} shuffled blocks", ["lists", "stopped for"], snapshots)
