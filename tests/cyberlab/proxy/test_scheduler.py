"""Which fault a request meets, and when a late one is due, without sockets."""

import msgspec
import pytest

from cyberlab.model.errors import CouldNotRun
from cyberlab.model.faults import Fault
from cyberlab.model.messages import Message
from cyberlab.protocols import http
from cyberlab.protocols.base import Reply, Request
from cyberlab.proxy.scheduler import Scheduler

LINK = "a->b"
HTTP = http.PROTOCOL.traits


@pytest.fixture
def scheduler():
    return Scheduler()


def arm(scheduler, do="drop_request", *, scheduled=False, **settings):
    return scheduler.arm(msgspec.convert({"link": LINK, "do": do, **settings}, Fault), scheduled=scheduled)


def request(path="/", method="POST", **more):
    return Message(f"{method} {path}", {"method": method, "path": path}, **more)


def met(scheduler, *paths, link=LINK, counts=True):
    """Name the fault that each request meets."""
    faults = [scheduler.admit(link, request(path), HTTP, counts=counts).fault for path in paths]
    return [fault and fault.id for fault in faults]


def test_a_fault_fires_from_its_nth_match_for_its_times(scheduler):
    armed = arm(scheduler, id="f", match={"path": "/x"}, nth=2, times=2)

    assert met(scheduler, "/x", link="b->a") == [None]
    assert (met(scheduler, "/x", "/y"), armed.shortfall) == ([None, None], "never fired")
    assert (met(scheduler, "/x", "/y"), armed.shortfall) == (["f", None], "fired 1 of 2 times")
    assert (met(scheduler, "/x", "/x"), armed.shortfall) == (["f", None], None)


def test_the_fault_that_was_armed_first_fires_first_and_the_other_on_the_next_match(scheduler):
    arm(scheduler)
    arm(scheduler)

    assert met(scheduler, "/", "/", "/") == ["fault-1", "fault-2", None]


def test_a_schedules_fault_counts_only_what_a_schedule_can_name(scheduler):
    arm(scheduler, id="scheduled", nth=2, scheduled=True)
    arm(scheduler, id="task", nth=2)

    assert met(scheduler, "/", "/", counts=False) == [None, "task"]
    assert met(scheduler, "/", "/") == [None, "scheduled"]


def test_a_release_disarms_a_fault_and_hands_over_its_late_requests_once(scheduler):
    armed = arm(scheduler, "late", id="f", times="always")
    assert met(scheduler, "/", "/") == ["f", "f"]
    armed.late += ["first", "second"]

    assert (armed.release(), armed.release()) == (["first", "second"], [])
    assert met(scheduler, "/") == [None]


def test_a_late_request_is_due_ahead_of_its_before_which_that_fault_then_spares(scheduler):
    armed = arm(scheduler, "late", times="always", before={"link": LINK, "match": {"path": "/read"}, "nth": 2})
    armed.late.append("kept")

    assert scheduler.admit(LINK, request("/read"), HTTP, counts=True) == (armed, [], [])
    assert armed.shortfall == "never met its `before`"
    assert scheduler.admit(LINK, request("/read"), HTTP, counts=True) == (None, [armed], [])


def test_a_before_that_has_passed_releases_nothing_later(scheduler):
    armed = arm(scheduler, "late", before={"link": "c->b"})
    assert scheduler.admit("c->b", request(), HTTP, counts=True).overtaking == []
    armed.late.append("kept")

    assert scheduler.admit("c->b", request(), HTTP, counts=True).overtaking == []


def test_even_an_optional_fault_falls_short_if_its_match_needs_a_body_that_was_not_read(scheduler):
    armed = arm(scheduler, match={"json": {"a": 1}}, optional=True)
    assert armed.shortfall is None

    assert scheduler.admit(LINK, request(unread="it is encoded as `br`"), HTTP, counts=True).fault is None
    assert "may have missed a request" in armed.shortfall


def test_a_replay_waits_for_a_reply_and_takes_the_latest_that_is_most_alike(scheduler):
    armed = arm(scheduler, "replay_response", id="f")
    assert met(scheduler, "/x") == [None]
    for raw, asked in enumerate([request("/x"), request("/x"), request("/y"), request("/z", "GET")]):
        scheduler.remember(LINK, Reply(Request(b"", asked), b"%d" % raw))

    assert met(scheduler, "/x") == ["f"]
    assert [scheduler.earlier_reply(armed.fault, request(path)).raw for path in ("/x", "/z")] == [b"1", b"2"]
    assert scheduler.earlier_reply(armed.fault, request("/x", "PUT")) is None


def test_an_id_names_one_fault(scheduler):
    armed = arm(scheduler, id="lost")

    assert scheduler.find("lost") is armed
    with pytest.raises(CouldNotRun, match="was armed before"):
        arm(scheduler, id="lost")
    with pytest.raises(CouldNotRun, match="Did you mean `lost`"):
        scheduler.find("last")


def test_a_request_is_not_compared_with_faults_that_are_spent(scheduler):
    for _ in range(3):
        arm(scheduler)
    late = arm(scheduler, "late", before={"link": LINK, "match": {"path": "/next"}})

    met(scheduler, "/", "/", "/", "/")
    assert scheduler.active == [late]
    met(scheduler, "/next")
    assert scheduler.active == []
