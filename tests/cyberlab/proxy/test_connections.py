"""What each end of a link sees, byte by byte, where closes, pipelines and upgrades meet faults."""

import resource
import socket

import pytest

from cyberlab.model.errors import CouldNotRun
from cyberlab.model.events import UnreadTraffic
from cyberlab.protocols import http
from tests.cyberlab.proxy import lines
from tests.cyberlab.proxy.rig import Rig
from tests.support import eventually

FIRST, SECOND = b"POST /1 HTTP/1.1\r\n\r\n", b"POST /2 HTTP/1.1\r\n\r\n"
OK = b"HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\nok"
LAST = b"HTTP/1.0 200 OK\r\nContent-Length: 2\r\n\r\nok"
UNFRAMED = b"HTTP/1.0 200 OK\r\n\r\nup to the close"
STREAM = b"HTTP/1.1 200 OK\r\nContent-Type: text/event-stream\r\n\r\ndata: 1\n\n"
UNAVAILABLE = b"HTTP/1.1 503 Service Unavailable\r\nContent-Length: 0\r\n\r\n"
UPGRADE = b"GET / HTTP/1.1\r\nUpgrade: other\r\n\r\n"
SWITCHED = b"HTTP/1.1 101 Switching Protocols\r\nUpgrade: other\r\n\r\n"


@pytest.fixture
def rig():
    with Rig(http.PROTOCOL) as rig:
        yield rig


@pytest.fixture
def session():
    with Rig(lines.PROTOCOL) as rig:
        yield rig


def upgraded(rig):
    caller = rig.call(UPGRADE)
    callee = rig.accept().gets(UPGRADE)
    callee.send(SWITCHED)
    return caller.gets(SWITCHED), callee


def test_the_reply_to_a_caller_that_has_left_is_recorded_as_not_returned(rig):
    rig.call(FIRST).socket.close()
    callee = rig.accept().gets(FIRST)
    eventually(
        lambda: rig.do(lambda: all(each.exchange.is_abandoned for each in rig.proxy.flights.deliveries)), "it"
    )
    callee.send(OK)

    (exchange,) = rig.ended(1)
    assert (exchange.reply.body, exchange.caller_got) == (b"ok", None)
    callee.gets_the_close()


def test_a_caller_that_has_stopped_sending_gets_every_reply_to_its_pipeline(rig):
    (caller := rig.call(FIRST + SECOND)).socket.shutdown(socket.SHUT_WR)
    callee = rig.accept().gets(FIRST + SECOND)
    deliveries = rig.proxy.flights.deliveries
    eventually(lambda: rig.do(lambda: sum(each.exchange.is_abandoned for each in deliveries) == 2), "both")

    for _ in range(2):
        callee.send(OK)
        caller.gets(OK)
    caller.gets_the_close()
    callee.gets_the_close()


def test_a_stream_is_on_record_while_it_is_open_and_its_callee_learns_that_the_caller_left(rig):
    caller, callee = rig.call(FIRST), rig.accept().gets(FIRST)
    callee.send(STREAM)
    caller.gets(STREAM)

    (exchange,) = rig.exchanges(lambda found: found[0].caller_got)
    assert (exchange.reply.body, exchange.reply.complete, exchange.ended) == (b"data: 1\n\n", False, None)
    caller.socket.close()
    callee.gets_the_close()


@pytest.mark.parametrize("order", [1, -1], ids=["caller", "callee"])
def test_after_an_upgrade_either_side_can_stop_sending_and_still_listen(rig, order):
    done, other = upgraded(rig)[::order]
    done.socket.shutdown(socket.SHUT_WR)
    other.gets_the_close()

    other.send(b"goodbye")
    other.socket.close()

    done.gets(b"goodbye").gets_the_close()


def test_a_callee_that_speaks_first_is_heard_and_recorded_as_unread(rig):
    caller, callee = rig.call(b""), rig.accept()
    callee.send(b"220 ready\r\n")
    caller.gets(b"220 ready\r\n").send(b"QUIT")

    callee.gets(b"QUIT")
    assert [each.reason for each in rig.history.of(UnreadTraffic)] == ["it is not HTTP"]


def test_small_writes_to_a_caller_are_not_held_back_for_an_acknowledgement(rig):
    upgraded(rig)

    (connection,) = rig.proxy._connections
    accepted = connection.caller.end._transport.get_extra_info("socket")
    assert accepted.getsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY)


def test_a_duplicated_upgrade_keeps_the_connection_that_was_upgraded(rig):
    rig.arm("duplicate")
    caller, callee = rig.call(UPGRADE), rig.accept().gets(UPGRADE)
    callee.send(SWITCHED)
    rig.accept().gets(UPGRADE).send(SWITCHED)

    caller.gets(SWITCHED).send(b"frame")

    callee.gets(b"frame")


def test_a_caller_whose_upgrade_was_answered_by_a_fault_can_send_nothing_unread(rig):
    rig.arm("respond_after")
    caller = rig.call(UPGRADE)
    rig.accept().gets(UPGRADE).send(SWITCHED)

    caller.gets(UNAVAILABLE).gets_the_close()


def test_a_duplicates_reply_that_closes_the_connection_closes_it(rig):
    rig.arm("duplicate")
    caller = rig.call(FIRST)
    for _ in range(2):
        rig.accept().gets(FIRST).send(LAST)

    caller.gets(LAST).gets_the_close()


def test_of_a_duplicates_two_streams_the_first_is_the_reply(rig):
    rig.arm("duplicate")
    caller = rig.call(FIRST)
    for more in (b"first", b"second"):
        rig.accept().gets(FIRST).send(STREAM + more)
    caller.gets(STREAM + b"first")

    assert rig.exchanges(lambda found: found[0].caller_got)[0].reply.body.endswith(b"first")


def test_the_close_of_a_reply_that_was_replaced_does_not_reach_the_caller(rig):
    rig.arm("respond_after")
    caller, callee = rig.call(FIRST), rig.accept().gets(FIRST)
    callee.send(UNFRAMED)
    callee.socket.close()

    caller.gets(UNAVAILABLE).send(SECOND)

    rig.accept().gets(SECOND)


def test_a_fault_behind_the_last_reply_of_a_connection_adds_nothing_to_it_and_says_so(rig):
    rig.arm("respond", nth=2)
    caller, callee = rig.call(FIRST + SECOND), rig.accept().gets(FIRST)
    callee.send(UNFRAMED)
    callee.socket.close()

    caller.gets(UNFRAMED).gets_the_close()
    assert rig.ineffective() == ["the callee ended the connection before the request's turn"]


def test_a_held_request_is_not_answered_by_the_callees_idle_timeout(rig):
    held = rig.arm("hold", nth=2)
    caller, idle = rig.call(FIRST), rig.accept().gets(FIRST)
    idle.send(OK)
    caller.gets(OK).send(SECOND)
    idle.gets_the_close()

    rig.do(rig.proxy.release, held)

    rig.accept().gets(SECOND).send(OK)
    caller.gets(OK)


def test_bytes_that_cannot_be_read_do_not_hide_the_reply_that_a_fault_waits_for(rig):
    rig.arm("drop_response")
    caller = rig.call(FIRST + b"\0\0\0")
    rig.accept().gets(FIRST).send(OK)

    caller.gets_the_close()
    assert rig.ended(1)[0].reply.body == b"ok"


def test_a_reset_leaves_kept_services_no_held_request_and_no_unread_connection(rig):
    unread, _ = upgraded(rig)
    held = rig.arm("hold")
    caller = rig.call(FIRST)
    rig.do(rig.proxy.await_fault, held, 10)

    rig.do(rig.proxy.reset, ["a", "b"])

    caller.gets_the_close()
    unread.gets_the_close()
    eventually(lambda: not rig.proxy.flights._tasks, "the fault's task to end")


def test_a_proxy_without_descriptors_does_not_pass_for_a_callee_that_hung_up(rig):
    rig.arm("respond")
    caller = rig.call(FIRST).gets(UNAVAILABLE)
    limits = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (3, limits[1]))
    try:
        caller.send(SECOND)
        caller.gets_the_close()
    finally:
        resource.setrlimit(resource.RLIMIT_NOFILE, limits)

    with pytest.raises(CouldNotRun, match="could not connect to b"):
        rig.do(rig.proxy.flights.check)
    rig.proxy.flights._failure = None


@pytest.mark.parametrize(("do", "delivered"), [("drop_request", 0), ("drop_response", 1)])
def test_a_fault_on_a_session_spares_the_replies_to_earlier_requests(session, do, delivered):
    session.arm(do, match={"operation": "TWO"})
    caller, callee = session.call(b"ONE\nTWO\n"), session.accept().gets(b"ONE\n")
    callee.send(b"1\n")
    if delivered:
        callee.gets(b"TWO\n").send(b"2\n")

    caller.gets(b"1\n").gets_the_close()
    callee.gets_the_close()
    found = [(each.deliveries, bool(each.caller_got)) for each in session.ended(2)]
    assert found == [(1, True), (delivered, False)]


def test_a_late_request_on_a_session_that_its_callee_has_ended_says_so_at_once(session):
    late = session.arm("late")
    caller, callee = session.call(b"ONE\n"), session.accept()
    caller.gets_the_close()
    callee.socket.close()
    (connection,) = session.proxy._connections
    eventually(lambda: connection._callee_has_ended, "the proxy to notice")

    session.do(session.proxy.release, late)

    assert session.ineffective() == ["the callee never got the request: connection closed"]


def test_a_late_request_that_died_with_its_killed_callee_is_no_shortcoming(session):
    late = session.arm("late")
    caller, callee = session.call(b"ONE\n"), session.accept()
    caller.gets_the_close()
    (connection,) = session.proxy._connections
    connection.link.callee.was_killed = True
    callee.socket.close()
    eventually(lambda: connection._callee_has_ended, "the proxy to notice")
    connection.link.callee.was_killed = False  # it has been started again

    session.do(session.proxy.release, late)

    assert session.ineffective() == []
