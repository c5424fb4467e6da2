"""Stores captures that tests/field/score.py --keep has left, for test_replays.py to judge again.

    store_gpu.py [--rename OLD NEW]... KEPT/FOLDER/RUN...

Record them in a copy of the project under /tmp/example.run. A capture that still holds any other path but the
system's is refused, so rename such paths.
"""

import argparse
import lzma
import re
import sqlite3
from contextlib import closing
from pathlib import Path

STORE = Path(__file__).resolve().parent / "gpu"
NEUTRAL = re.compile(r"/(tmp/|usr/|lib|bin/|dev/|proc/|opt/venv/)")
FILES = "SELECT path FROM modules UNION SELECT file FROM lines UNION SELECT program FROM processes"


def foreign_paths(database):
    return [
        path for (path,) in database.execute(FILES) if path and path[0] == "/" and not NEUTRAL.match(path)
    ]


def rename(database, old, new):
    for (table,) in database.execute("SELECT name FROM sqlite_master").fetchall():
        for _, column, kind, *_ in database.execute(f"PRAGMA table_info({table})").fetchall():
            if kind == "TEXT":
                database.execute(f'UPDATE {table} SET "{column}" = replace("{column}", ?, ?)', (old, new))


def store(run, renamings):
    with closing(sqlite3.connect(":memory:", isolation_level=None)) as database:
        database.deserialize((run / "capture.db").read_bytes())
        for old, new in renamings:
            rename(database, old, new)
        if paths := foreign_paths(database):
            raise SystemExit(f"{run} holds {paths[0]}; use --rename")
        database.execute("UPDATE processes SET host = 'example', system = 'Linux x86_64'")
        database.executescript("UPDATE checksum SET value = NULL; VACUUM")
        ((version,),) = database.execute("PRAGMA user_version")
        path = STORE / run.parent.name / f"{run.name}.{version}.db.xz"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(lzma.compress(database.serialize(), preset=9))


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--rename", nargs=2, action="append", default=[], metavar=("OLD", "NEW"))
    parser.add_argument("runs", nargs="+", type=Path)
    arguments = parser.parse_args()
    for run in arguments.runs:
        store(run, arguments.rename)


if __name__ == "__main__":
    main()
