"""The scan's own results, as a capture stores them, before any analysis."""

import sqlite3
from collections import namedtuple
from contextlib import closing

REACHES = ["lost", "indirect", "possible", "reachable"]
RESULT_CYCLE = 4

Row = namedtuple("Row", "reach bytes call leader_call is_cycle")


def scan_results(capture):
    query = """SELECT reach, results.bytes, site.call, leader.call, results.flags FROM results
               JOIN sites site ON site.rowid = results.site
               LEFT JOIN sites leader ON leader.rowid = results.leader
               WHERE results.count > 0"""
    with closing(sqlite3.connect(capture)) as database:
        return [
            Row(REACHES[reach], size, call, leader_call, bool(flags & RESULT_CYCLE))
            for reach, size, call, leader_call, flags in database.execute(query)
        ]


def of_size(rows, size):
    (row,) = [row for row in rows if row.bytes == size]
    return row
