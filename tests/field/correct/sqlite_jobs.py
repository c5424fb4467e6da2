# Each batch opens the database, writes in a transaction, queries and closes it.
# run => passes clear entries=5
import sqlite3
from contextlib import closing

for batch in range(150):
    with closing(sqlite3.connect("jobs.db")) as db, db:
        db.execute("pragma synchronous = off")
        db.execute("create table if not exists jobs(batch integer, name text, cost real)")
        db.executemany("insert into jobs values (?, ?, ?)", [(batch, f"job{i}", i / 7) for i in range(200)])
        db.execute("delete from jobs where batch < ?", [batch - 20])
        (total,) = db.execute("select sum(cost) from jobs").fetchone()
print(total)
