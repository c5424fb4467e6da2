"""Times `culeak report` on a folder with one capture per rank, all made from the given one."""

import argparse
import os
import shutil
import sqlite3
import subprocess
import tempfile
import time
from contextlib import closing
from pathlib import Path

from measure import CULEAK


def make_ranks(capture: Path, folder: Path, count: int) -> None:
    for rank in range(count):
        with closing(sqlite3.connect(shutil.copy(capture, folder / f"{rank}.db"))) as database, database:
            database.execute("PRAGMA synchronous = OFF")
            database.execute("UPDATE processes SET rank = ?, pid = pid + ?", (rank, rank))
            database.execute("UPDATE checksum SET value = NULL")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("capture", type=Path)
    parser.add_argument("--ranks", type=int, default=1000, help="default: 1000")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        make_ranks(options.capture, Path(folder), options.ranks)
        start = time.perf_counter()
        process = subprocess.Popen([CULEAK.prefix[0], "report", folder], stdout=subprocess.DEVNULL)
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - start
    if status != 0:
        raise SystemExit("culeak report failed")
    print(
        f"{options.ranks} captures of {options.capture.stat().st_size >> 10} KiB: {seconds:.1f} s "
        f"({usage.ru_utime + usage.ru_stime:.1f} s of CPU), {usage.ru_maxrss >> 10} MiB at the peak"
    )


if __name__ == "__main__":
    main()
