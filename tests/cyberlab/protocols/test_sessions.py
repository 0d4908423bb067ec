"""The PostgreSQL, Redis and TCP codecs, without sockets: however bytes are split or damaged, all pass on."""

import json
import random
import struct

import pytest

from cyberlab.protocols.postgres.statements import statements_in
from tests.cyberlab.protocols.talks import damaged, follow, said


def pg(kind, *parts):
    body = b"".join(parts)
    return kind + struct.pack("!I", len(body) + 4) + body


def resp(*words):
    return b"*%d\r\n" % len(words) + b"".join(b"$%d\r\n%s\r\n" % (len(word), word) for word in words)


READY, SYNC = pg(b"Z", b"I"), pg(b"S")
ROW = pg(b"D", struct.pack("!Hi", 2, 1), b"7", struct.pack("!i", -1))
INSERT = (
    pg(b"P", b"\0INSERT INTO orders VALUES ($1)\0\0\0")
    + pg(b"B", b"\0\0", struct.pack("!HHi", 0, 1, 3), b"o-1\0\0")
    + pg(b"E", b"\0\0\0\0\0")
)
COPY = pg(b"P", b"\0COPY t FROM STDIN\0\0\0") + pg(b"B", bytes(8)) + pg(b"E", bytes(5))
INSERTED = pg(b"1") + pg(b"2") + pg(b"C", b"INSERT 0 1\0")

# What the caller says, what the callee answers, and the exchanges in that.
TALKS = {
    "postgres": [
        (struct.pack("!II", 8, 80877103), b"N", []),
        (struct.pack("!II", 18, 3 << 16) + b"user\0lab\0\0", pg(b"R", bytes(4)) + READY, []),
        (pg(b"Q", b"SET x = 1\0"), pg(b"C", b"SET\0") + READY, []),
        (
            pg(b"Q", b"SELECT a, b FROM t\0"),
            ROW + pg(b"C", b"SELECT 1\0") + READY,
            [("SELECT t", "SELECT 1", [["7", None]])],
        ),
        (INSERT + SYNC, INSERTED + READY, [("INSERT orders", "INSERT 0 1", [])]),
        (INSERT + pg(b"H"), INSERTED, [("INSERT orders", "INSERT 0 1", [])]),
        (SYNC, READY, [("SYNC", "OK", [])]),
        (INSERT + SYNC, pg(b"E", b"C23505\0Mtaken\0\0") + READY, [("INSERT orders", "ERROR 23505", [])]),
        (COPY + pg(b"H") + SYNC, pg(b"1") + pg(b"2") + pg(b"G", bytes(3)), [("COPY t", "OK", [])]),
        (
            pg(b"d", b"1\n") + pg(b"c") + SYNC,
            pg(b"C", b"COPY 1\0") + READY,
            [("COPY DATA", "COPY 1", []), ("SYNC", "OK", [])],
        ),
        (b"", pg(b"A", bytes(4), b"jobs\0", b"1\0"), [("NOTIFICATION jobs", "NOTIFICATION", 1)]),
    ],
    "redis": [
        (resp(b"AUTH", b"a") + b"PING\r\n", b"+OK\r\n+PONG\r\n", []),
        (
            resp(b"incr", b"n") + resp(b"GET", b"k\x06"),
            b":1\r\n$4\r\na\r\nb\r\n",
            [("INCR n", "OK", 1), ("GET k.", "OK", "a\r\nb")],
        ),
        (resp(b"HGETALL", b"h"), b"%1\r\n+a\r\n#t\r\n", [("HGETALL h", "OK", {"a": True})]),
        (resp(b"LPUSH", b"n", b"x"), b"-WRONGTYPE no list\r\n", [("LPUSH n", "WRONGTYPE", None)]),
        (resp(b"BRPOP", b"jobs", b"1"), b"*-1\r\n", []),
        (resp(b"BRPOP", b"jobs", b"1"), resp(b"jobs", b"j"), [("BRPOP jobs", "OK", ["jobs", "j"])]),
        (resp(b"SUBSCRIBE", b"news"), b"*3\r\n$9\r\nsubscribe\r\n$4\r\nnews\r\n:1\r\n", []),
        (b"", resp(b"message", b"news", b"hi"), [("MESSAGE news", "OK", ["message", "news", "hi"])]),
    ],
    "tcp": [(b"", b"hello", None), (b"one", b"two", None), (b"three", b"four", None)],
}


@pytest.mark.parametrize("protocol", ["postgres", "redis"])
def test_the_same_exchanges_are_found_however_the_bytes_are_split(protocol):
    for seed in range(100):
        passed, exchanges = follow(protocol, TALKS[protocol], random.Random(seed))

        assert passed == said(TALKS[protocol])
        found = [(asked.operation, got.fields["result"], json.loads(got.body)) for asked, got in exchanges]
        assert found == [each for _, _, expected in TALKS[protocol] for each in expected]


@pytest.mark.parametrize("protocol", TALKS)
def test_damaged_bytes_still_pass_unchanged(protocol):
    for seed in range(400):
        turns = damaged(TALKS[protocol], rng := random.Random(seed))

        assert follow(protocol, turns, rng)[0] == said(turns), seed


@pytest.mark.parametrize("protocol", ["postgres", "redis"])
def test_http_is_not_taken_for_it(protocol):
    assert follow(protocol, [(b"GET / HTTP/1.1\r\n\r\n", b"")], random.Random(0))[1] is None


def test_a_roles_password_is_not_recorded():
    talk = [TALKS["postgres"][1], (pg(b"Q", b"ALTER ROLE a PASSWORD 'open''sesame'\0"), READY)]

    ((asked, _),) = follow("postgres", talk, random.Random(0))[1]

    assert json.loads(asked.body)["statement"] == "ALTER ROLE a PASSWORD '***'"


@pytest.mark.parametrize(
    ("script", "named"),
    [
        ('insert into app."Orders" values (1)', [("INSERT Orders", True)]),
        ("WITH gone AS (DELETE FROM jobs RETURNING *) SELECT * FROM gone", [("DELETE jobs", True)]),
        ("/* DELETE FROM a; */ SELECT ';' FROM jobs FOR UPDATE", [("SELECT jobs", True)]),
        ("SELECT count(*) FROM jobs WHERE id IN (1, 2)", [("SELECT jobs", False)]),
        ("SELECT pay(id) FROM jobs", [("SELECT jobs", True)]),
        ("SELECT pg_notify('a', 'b')", [("SELECT", True)]),
        ("BEGIN; SET x = 1; END", [("BEGIN", False), ("COMMIT", True)]),
        ("SELECT 1", []),
    ],
)
def test_a_statement_is_named_by_its_verb_and_table(script, named):
    assert [*statements_in(script)] == named
