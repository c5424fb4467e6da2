"""A cut, corrupt or newer capture gets a message that names the file and the cause."""

import os
import random
import sqlite3
from contextlib import closing

import pytest
from harness import Culeak


@pytest.fixture(scope="module")
def sound(tmp_path_factory, build):
    folder = tmp_path_factory.mktemp("sound")
    Culeak(folder).run("-o", "run.db", build("host/growth.c"), "lost", 20, "mark").one(verdict="leak")
    return (folder / "run.db").read_bytes()


@pytest.fixture
def capture(culeak, sound):
    path = culeak.folder / "bad.db"
    path.write_bytes(sound)
    return path


def edit(capture, script):
    with closing(sqlite3.connect(capture)) as database:
        database.executescript(script)


def assert_refused(culeak, cause):
    result = culeak.command("report", "bad.db")
    assert (result.status, result.stdout) == (125, "")
    assert result.stderr.startswith("culeak: bad.db ") and result.stderr.count("\n") == 1, result.stderr
    assert cause in result.stderr


def test_a_cut_capture(culeak, capture, sound):
    for length in 1, 50, 100, 1024, len(sound) // 2, len(sound) - 1:
        capture.write_bytes(sound[:length])
        assert_refused(culeak, "is cut short")


def test_a_file_that_is_no_capture(culeak, capture):
    capture.write_bytes(b"")
    assert_refused(culeak, "it is empty")
    edit(capture, "CREATE TABLE songs (title)")
    assert_refused(culeak, "another program's SQLite file")
    capture.write_text("==1== Memcheck, a memory error detector\n")
    assert_refused(culeak, "use culeak explain")
    capture.unlink()
    os.mkfifo(capture)
    assert_refused(culeak, "it is not a file")


def test_a_capture_beyond_the_limit(culeak, capture):
    os.truncate(capture, (64 << 30) + 1024)
    assert_refused(culeak, "larger than a capture can be (64 GiB)")
    capture.unlink()


def repeat(count):
    return f"WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < {count})"


def chain(table, count, values):
    """Adds rows whose parent is the row before."""
    parent = f"(SELECT count(*) FROM {table}) + i - 1"
    return f"{repeat(count)} INSERT INTO {table} SELECT 1, {parent}, {values} FROM n"


NONSENSE = {
    "PRAGMA user_version = 3; DROP TABLE sites": "format version 3, from a newer culeak",
    "PRAGMA user_version = 0": "no format version",
    "DROP TABLE results": "no such table: results",
    "ALTER TABLE sites RENAME COLUMN bytes TO size": "no such column: sites.bytes",
    "DROP TABLE notes; CREATE VIEW notes AS SELECT 1 AS process, 'x' AS text": "its table of notes",
    "DELETE FROM processes": "it has no process",
    "DELETE FROM results": "don't match their checksum",
    "DELETE FROM checksum": "don't match their checksum",
    "UPDATE results SET reach = 3": "don't match their checksum",
    "UPDATE sites SET process = 2": "a row of sites belongs to no process",
    "UPDATE sites SET stack = 99999": "sites.stack is 99999, which refers to no row",
    "UPDATE results SET site = -1": "results.site is -1, which refers to no row",
    "UPDATE results SET site = 0": "a row of results has no site",
    "UPDATE frames SET line_count = 1000": "lines that don't exist",
    "UPDATE series SET sample_count = 4000": "samples that don't exist",
    "UPDATE nodes SET parent = rowid": "a row of nodes comes before its parent",
    "UPDATE nodes SET parent = 2 WHERE rowid = 1": "a row of nodes comes before its parent",
    "INSERT INTO trails VALUES (1, (SELECT count(*) + 1 FROM trails), 0, 0, 0, NULL)": "as in a cycle",
    "UPDATE sites SET kind = 200": "sites.kind is 200, which is out of range",
    "UPDATE results SET reach = 'lost'": "results.reach is not a whole number",
    "UPDATE results SET count = NULL": "results.count is not a whole number",
    "UPDATE results SET bytes = 1.5": "results.bytes is not a whole number",
    "UPDATE modules SET path = x'00ff'": "modules.path is not text",
    "UPDATE sites SET call = NULL": "a row of sites has no call",
    "UPDATE results SET bytes = -5": "a row of results has a negative figure",
    "UPDATE results SET count = 1 << 62": "results.count is 4611686018427387904, which is out of range",
    f"{repeat(200)} INSERT INTO holders SELECT 1, 1, 0, 1, 1 << 56, 0 FROM n": "their sum impossibly large",
    chain("nodes", 4097, "1"): "deeper than 4096",
    chain("trails", 33, "0, 0, 0, NULL"): "over 32 steps",
    "UPDATE arguments SET text = hex(zeroblob(5 << 20))": "too big",
    f"""DROP TABLE notes; CREATE TABLE notes (process, text AS (hex(zeroblob(1 << 20))),
        code AS (0), figure AS (0), second_figure AS (0));
        {repeat(100)} INSERT INTO notes SELECT 1 FROM n""": "more than the file can hold",
}


@pytest.mark.parametrize("script", NONSENSE, ids=lambda script: script[-40:])
def test_a_sound_database_that_holds_nonsense(culeak, capture, script):
    edit(capture, script)
    assert_refused(culeak, NONSENSE[script])


def test_a_capture_that_was_edited_on_purpose(culeak, capture):
    edit(capture, "UPDATE processes SET pid = 7; UPDATE checksum SET value = NULL")
    assert culeak.reporting("report", capture).one(verdict="leak")["pids"] == [7]


def test_a_changed_byte_is_noticed_or_changes_nothing(culeak, capture, sound):
    expected = culeak.command("report", "--format", "json", "bad.db").stdout
    used = [at for at, byte in enumerate(sound) if byte]
    choices = random.Random(1)
    refused = 0
    for at in choices.sample(used, 60):
        capture.write_bytes(sound[:at] + bytes([sound[at] ^ 1 << choices.randrange(8)]) + sound[at + 1 :])
        result = culeak.command("report", "--format", "json", "bad.db")
        refused += result.status == 125
        assert result.stdout == expected or (result.status == 125 and "bad.db" in result.stderr), at
    assert refused > 20


def test_other_commands_name_it_too(culeak, capture, sound):
    (culeak.folder / "good.db").write_bytes(sound)
    capture.write_bytes(sound[:2000])
    for arguments in ["diff", "good.db", "bad.db"], ["report", "--baseline", "bad.db", "good.db"]:
        result = culeak.command(*arguments)
        assert result.status == 125 and "bad.db is damaged" in result.stderr
    merged = culeak.reporting("report", "--error-exitcode", 9, "--fail-on", "gap", ".")
    assert (
        merged.status == 9
        and "bad.db is damaged" in merged.stderr
        and "bad.db is unreadable" in merged.stdout
    )
