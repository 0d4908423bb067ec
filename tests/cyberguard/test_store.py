import asyncio
import resource
import shutil
import sqlite3
from contextlib import closing

import msgspec
import pytest

from cyberguard import chain
from cyberguard.errors import Unavailable
from cyberguard.identity.accounts import Accounts
from cyberguard.store import ChainedLog, FolderInUse, IndexEntry, LogInvalid, Subject

KEY = chain.Key("k" * 32)


class Note(msgspec.Struct):
    topic: str
    text: str = ""


@pytest.fixture
def folder(tmp_path):
    return tmp_path / "data"


@pytest.fixture
def reopen(folder):
    logs = []

    def reopen(key=KEY):
        while logs:
            logs.pop().close()
        index_entry = lambda note: IndexEntry([note.topic], [Subject("topic", note.topic, note.text)])  # noqa: E731
        logs.append(ChainedLog(folder, "notes", key, Note, index_entry))
        return logs[0]

    yield reopen
    logs[0].close()


@pytest.fixture
def log(reopen):
    log = reopen()
    log.append(Note("a", "first"), Note("b", "second"))
    log.append(Note("a", "third"))
    return log


def sql(folder, script):
    with closing(sqlite3.connect(folder / "notes.db")) as db:
        db.executescript(script)


def test_records_are_found_again_after_a_restart(log, reopen):
    position = log.current()

    log = reopen()

    assert log.current() == position
    assert [(stored.sequence, stored.record.text) for stored in log.find("a")] == [(1, "first"), (3, "third")]
    assert log.latest("a", before=3).sequence == 1
    assert log.latest("nothing") is None


def test_subjects_are_listed_by_first_appearance_and_latest_state(log):
    assert [each.key for each in log.catalog.newest("topic")] == ["b", "a"]
    assert [each.key for each in log.catalog.newest("topic", before=2)] == ["a"]
    assert [each.key for each in log.catalog.newest("topic", state="third")] == ["a"]
    assert log.catalog.newest("topic", state="first") == []
    assert [each.key for each in log.catalog.since("topic", 1, 10)] == ["b"]


DAMAGE = {
    "edited": (
        lambda f: sql(f, "UPDATE records SET body = '{}' WHERE sequence = 2"),
        "record 2 does not match",
    ),
    "not text": (
        lambda f: sql(f, "UPDATE records SET mac = x'ff' WHERE sequence = 2"),
        "record 2 does not match",
    ),
    "removed": (lambda f: sql(f, "DELETE FROM records WHERE sequence = 2"), "record 2 is missing"),
    "tail lost": (lambda f: sql(f, "DELETE FROM records WHERE sequence = 3"), "known to reach record 3"),
    "forged tail": (lambda f: sql(f, "INSERT INTO records VALUES (4, 'm', '{}')"), "record 4 does not match"),
    "record before the first": (lambda f: sql(f, "INSERT INTO records VALUES (-5, 'm', '{}')"), "record -5"),
    "table dropped": (lambda f: sql(f, "DROP TABLE records"), "schema was changed"),
    "later format": (lambda f: sql(f, "PRAGMA user_version = 2"), "format version 2"),
    "database removed": (lambda f: [p.unlink() for p in f.glob("notes.db*")], "notes.db is missing"),
    "anchor removed": (lambda f: (f / "notes.head").unlink(), "notes.head, which holds"),
}


@pytest.mark.parametrize("restart", [False, True], ids=["running", "restarted"])
@pytest.mark.parametrize(("damage", "words"), DAMAGE.values(), ids=DAMAGE)
def test_damage_refuses_reads_and_writes(log, reopen, folder, damage, words, restart):
    damage(folder)
    log = reopen() if restart else log

    with pytest.raises(LogInvalid, match=words):
        log.append(Note("a"))
    with pytest.raises(LogInvalid, match=words):
        log.find("a")
    with pytest.raises(LogInvalid, match=words):
        asyncio.run(log.audit())


def test_a_byte_edit_that_sqlite_cannot_see_is_caught_when_the_record_is_read(log, reopen, folder):
    log = reopen()
    with (folder / "notes.db").open("r+b") as file:
        file.seek(file.read().index(b"third"))
        file.write(b"THIRD")
    log._connection.execute("PRAGMA shrink_memory")

    with pytest.raises(LogInvalid, match="record 3"):
        log.find("a")
    with pytest.raises(LogInvalid, match="record 3"):
        log.append(Note("b"))


def test_an_audit_finds_such_an_edit_and_its_repair(log, reopen, folder):
    log = reopen()
    intact = (folder / "notes.db").read_bytes()
    (folder / "notes.db").write_bytes(intact.replace(b"third", b"THIRD"))

    with pytest.raises(LogInvalid, match="record 3"):
        asyncio.run(log.audit())
    with pytest.raises(LogInvalid, match="record 3"):
        log.append(Note("b"))

    (folder / "notes.db").write_bytes(intact)
    assert asyncio.run(log.audit()).length == 3
    assert log.append(Note("b"))[0].sequence == 4


def test_an_audit_finds_an_edit_behind_it_that_is_made_while_it_runs(log, folder):
    log.append(*[Note("many")] * 20_000)

    async def edit_during_an_audit():
        auditing = asyncio.create_task(log.audit())
        await asyncio.sleep(0)
        assert not auditing.done()
        sql(folder, "UPDATE records SET body = '{}' WHERE sequence = 1")
        await auditing

    with pytest.raises(LogInvalid, match="record 1 "):
        asyncio.run(edit_during_an_audit())


def test_every_commit_asks_the_drive_to_flush_its_cache(log, tmp_path):
    for db in (log._connection, Accounts(tmp_path / "accounts.db", [])._db):
        assert [db.execute(f"PRAGMA {name}").fetchone() for name in ("synchronous", "fullfsync")] == [
            (2,),
            (1,),
        ]


def test_another_key_opens_nothing(log, reopen):
    with pytest.raises(LogInvalid, match="seal"):
        reopen(chain.Key("another")).current()


def test_a_mended_log_serves_again(log, folder):
    sql(folder, "UPDATE records SET body = body || ' ' WHERE sequence = 1")
    with pytest.raises(LogInvalid) as refusal:  # while it is held, so is whatever its traceback refers to
        log.current()

    sql(folder, "UPDATE records SET body = rtrim(body)")

    assert "record 1" in str(refusal.value)
    assert log.append(Note("a"))[0].sequence == 4


def test_a_commit_to_a_database_that_was_replaced_by_rename_does_not_vanish(log, reopen, folder):
    log = reopen()
    shutil.copy(folder / "notes.db", folder / "copy")
    (folder / "copy").rename(folder / "notes.db")

    log.append(Note("c"))

    assert reopen().latest("c").sequence == 4


def test_a_crash_between_commit_and_anchor_loses_nothing(log, reopen, folder):
    earlier = (folder / "notes.head").read_bytes()
    log.append(Note("c"))
    (folder / "notes.head").write_bytes(earlier)

    log = reopen()

    assert log.latest("c").sequence == 4
    assert chain.read_history(b"".join(log.history()).splitlines(True))[0].position == log.current()


def test_a_history_is_one_moment_even_if_records_are_added_while_it_streams(log):
    history, position = log.history(), log.current()
    log.append(Note("later"))

    anchor, entries = chain.read_history(b"".join(history).splitlines(True))

    assert chain.verify(KEY, entries) == KEY.unseal(anchor) == position


def test_one_owner_at_a_time(log, folder):
    with pytest.raises(FolderInUse):
        ChainedLog(folder, "notes", KEY, Note, lambda note: IndexEntry())


def test_staged_records_can_be_read_at_once_and_are_kept_only_by_a_commit(log, reopen):
    log.stage(Note("lost"))
    assert log.latest("lost").sequence == 4
    assert not log.holds(log.current())

    log = reopen()
    log.stage(Note("kept"))
    log.commit()

    assert log.holds(log.current())
    assert (reopen().latest("lost"), reopen().latest("kept").sequence) == (None, 4)


def test_reading_back_sees_only_what_was_committed(log):
    log.stage(Note("c"))

    assert log.read_back(3).record.text == "third"
    with pytest.raises(LogInvalid, match="record 4"):
        log.read_back(4)


def test_a_commit_fails_if_the_database_was_replaced_under_what_is_staged(log, reopen, folder):
    log = reopen()
    shutil.copytree(folder, folder.with_name("copy"))
    log.stage(Note("c"))
    for path in folder.with_name("copy").iterdir():
        path.rename(folder / path.name)

    with pytest.raises(LogInvalid):
        log.commit()


def test_a_catalog_that_finds_no_room_refuses_and_then_forgets_nothing(log):
    topics = [chain.digest(number) * 8 for number in range(3000)]  # more than its cache holds
    log.append(*map(Note, topics))
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (0, limits[1]))
    try:
        with pytest.raises(Unavailable, match="cannot be used"):
            list(map(log.latest, topics))
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)

    assert [log.latest(topic).record.topic for topic in topics] == topics
