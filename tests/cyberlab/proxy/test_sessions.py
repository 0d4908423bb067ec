"""What each end gets when a fault meets HTTP/2, gRPC, PostgreSQL or AMQP, byte by byte."""

import struct

import hpack
import pytest
from hyperframe import frame as h2
from pamqp import commands, frame

from cyberlab import protocols
from cyberlab.proxy import connection
from tests.cyberlab.protocols.test_multiplexed import PREFACE, SETTINGS
from tests.cyberlab.protocols.test_sessions import COPY, READY, pg
from tests.cyberlab.proxy.rig import Rig

OPENING = PREFACE + SETTINGS
STARTUP = struct.pack("!II", 18, 3 << 16) + b"user\0lab\0\0"


def rig_for(protocol):
    return Rig(protocols.named(protocol))


def head(stream, fields, *flags):
    return h2.HeadersFrame(stream, hpack.Encoder().encode(fields), flags=["END_HEADERS", *flags]).serialize()


def data(stream, content, *flags):
    return h2.DataFrame(stream, content, flags=flags).serialize()


def get(stream):
    return head(stream, {":method": "GET", ":path": "/"}, "END_STREAM")


def ok(stream):
    return head(stream, {":status": "200"})


def call(method):
    return head(1, {":method": "POST", ":path": method, "content-type": "application/grpc"})


def message(letter, *flags):
    return data(1, b"\0\0\0\0\x01" + letter, *flags)


def all_of(end):
    return b"".join(iter(lambda: end.socket.recv(4096), b""))


def test_http2_begins_with_settings_even_if_the_callee_has_sent_none():
    with rig_for("http") as rig:
        rig.arm("respond")

        assert all_of(rig.call(OPENING + get(1))).startswith(SETTINGS + b"\0\0")


def test_the_callee_does_not_get_the_whole_body_of_a_long_request_that_is_lost():
    start = (
        OPENING + head(1, {":method": "PUT", ":path": "/", "content-length": "20000"}) + data(1, bytes(10_000))
    )
    with rig_for("http") as rig:
        rig.arm("drop_request")
        caller, callee = rig.call(start), rig.accept().gets(start)
        caller.send(data(1, bytes(10_000)) + data(1, b"", "END_STREAM"))

        callee.gets_the_close()


def test_a_cut_is_in_the_body_and_a_reply_that_came_before_it_is_on_record_as_returned():
    with rig_for("http") as rig:
        rig.arm("cut_response")
        caller, callee = rig.call(OPENING + get(1) + get(3)), rig.accept().gets(OPENING + get(1) + get(3))
        arrives = ok(1) + ok(3) + data(3, b"other", "END_STREAM") + data(1, b"halfgone")
        callee.send(arrives + data(1, b"", "END_STREAM"))

        assert all_of(caller) == arrives.removesuffix(b"gone")
        assert [each.caller_got.body for each in rig.ended(2)] == [b"half", b"other"]


def test_a_short_chunked_reply_is_cut_in_its_body_too():
    request, start = b"POST / HTTP/1.1\r\n\r\n", b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n2\r\no"
    with rig_for("http") as rig:
        rig.arm("cut_response")
        caller = rig.call(request)
        rig.accept().gets(request).send(start + b"k\r\n0\r\n\r\n")

        assert all_of(caller) == start


def test_a_late_stream_breaks_off_and_never_ends_as_if_it_were_whole(monkeypatch):
    monkeypatch.setattr(connection, "STREAM_AFTER", 0)
    first = OPENING + call("/shop.Files/Upload") + message(b"a")
    with rig_for("http") as rig:
        late = rig.arm("late")
        rig.call(first + message(b"b") + data(1, b"", "END_STREAM")).gets_the_close()
        callee = rig.accept()
        releasing = rig.do(lambda: [rig.proxy.flights.spawn(rig.proxy.release(late))])

        assert all_of(callee) == first
        callee.socket.close()
        rig.do(lambda: releasing[0])
        assert ([each.deliveries for each in rig.ended(2)], rig.ineffective()) == ([1, 0], [])


@pytest.mark.parametrize(
    ("method", "routine"), [("grpc.health.v1.Health/Check", True), ("a.Health/Pay", False)]
)
def test_only_the_standard_health_checks_are_routine(method, routine):
    with rig_for("http") as rig:
        rig.call(OPENING + call(f"/{method}") + message(b"a", "END_STREAM"))

        assert [each.sent.routine for each in rig.exchanges()] == [routine]


@pytest.mark.parametrize("sent", [pg(b"Q", b"ROLLBACK\0"), COPY + pg(b"H")])
def test_postgres_ends_the_session_where_no_serialization_failure_can_come(sent):
    with rig_for("postgres") as rig:
        rig.arm("respond")
        caller = rig.call(STARTUP + sent)

        assert b"SFATAL\0VFATAL\0C57P01\0" in all_of(caller)
        assert rig.ended(1)[0].caller_got.fields["result"] == "ERROR 57P01"


@pytest.mark.parametrize(
    ("statement", "operation"),
    [
        (b"COMMIT PREPARED 'a'", "COMMIT PREPARED"),
        (b"ROLLBACK PREPARED 'a'", "ROLLBACK PREPARED"),
        (b"DO $$ BEGIN DELETE FROM t WHERE a IN (SELECT a FROM t FOR UPDATE SKIP LOCKED); END $$", "DO"),
        (b"INSERT INTO notes VALUES ('skip locked doors')", "INSERT notes"),
    ],
)
def test_work_in_postgres_is_not_taken_for_a_poll_or_an_empty_transaction(statement, operation):
    with rig_for("postgres") as rig:
        rig.call(STARTUP + (query := pg(b"Q", statement + b"\0")))
        rig.accept().gets(STARTUP + query).send(pg(b"C", b"OK\0") + READY)

        (exchange,) = rig.ended(1)
        assert (exchange.request.operation, exchange.sent.writes, exchange.sent.routine) == (
            operation,
            True,
            False,
        )


def test_nothing_waits_for_the_reply_to_an_amqp_method_with_nowait():
    sent = b"AMQP\0\0\x09\x01" + frame.marshal(commands.Queue.Purge(queue="jobs", nowait=True), 1)
    with rig_for("amqp") as rig:
        rig.call(sent)
        rig.accept().gets(sent)

        rig.ended(1)
        assert rig.do(rig.proxy.flights.unanswered) == []
