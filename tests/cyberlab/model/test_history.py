"""The history only grows, and `exchanges()` reads it truly and at a cost in step with its length."""

import json
import tracemalloc
from contextlib import suppress
from random import Random

import pytest

from cyberlab.evidence import trace
from cyberlab.model import events, history
from cyberlab.model.history import History
from cyberlab.model.masking import Masker
from cyberlab.model.matching import matches, path_matches
from cyberlab.model.messages import Message, Unread
from cyberlab.model.views import exchange_view
from cyberlab.runner.exchanges import Exchanges
from tests.cyberlab.work import lines_run
from tests.cyberlab.written import request

LINK = "a->b"
FILTERS = {
    "method": ["GET", "POST"],
    "path": ["/a/1", "/a/*", "/*/2", "/a**", "**/1", "/b/**", "/a"],
    "operation": ["POST /a/1", "* /b/*"],
    "query": [{"q": "1"}, {"q": "1, 2"}, {"q": ["1", "2"]}, {}],
    "status": [200, 500, None],
    "delivered": [True, False],
    "fault": ["late", None],
    "request": [{"json": {"n": 1}}, {"json": {"n": True}}, {"headers": {"X-N": "2"}}, {"json": None}],
    "reply": [{"json": {"n": 1}, "status": 200}, {"text": '{"n": 2}'}, {"json": {}}, None],
}


def reply(status, body, unread=None):
    return Message(str(status), {"status": status, "headers": {}}, b"" if unread else body, len(body), unread)


def course(random, length):
    """Yield the events of exchanges that overlap."""
    under_way = []
    for number in range(1, length):
        target = random.choice(["/a/1", "/a/2", "/b/1", "/a"]) + random.choice(["", "?q=1", "?q=1&q=2"])
        body = json.dumps({"n": random.choice([1, 2, True, [1]])}).encode()
        sent = request(target, random.choice(["GET", "POST"]), {"X-N": random.choice("12")}, body)
        yield events.Sent(0, number, random.choice([LINK, LINK, "a->c"]), 1, sent)
        answer = reply(random.choice([200, 500]), body, "it is too large" if random.random() < 0.03 else None)
        steps = [events.FaultEvent(0, "f", "late", LINK, "fired", number)] * random.randint(0, 1)
        steps += (
            events.Delivered(0, number),
            events.Answered(0, number, 1, answer),
            events.Returned(0, number, 1),
        )
        under_way.append(steps)
        for steps in random.choices(under_way, k=4):
            if steps:
                yield steps.pop(0)


def by_hand(past, filters):
    """Look at every exchange and every filter. `None` says that the answer hangs on an unread body."""
    numbers = []
    for view in (exchange_view(each) for each in past.exchanges() if each.link == LINK):
        answers = []
        for key, wanted in filters.items():
            for part in [dict([each]) for each in wanted.items()] if isinstance(wanted, dict) else [wanted]:
                answers.append(None)
                with suppress(Unread):
                    answers[-1] = (path_matches if key in ("path", "operation") else matches)(part, view[key])
        if False not in answers:
            if None in answers:
                return None
            numbers.append((view["number"], view["status"], view["deliveries"], view["fault"]))
    return numbers


@pytest.mark.parametrize("seed", range(6))
def test_an_answer_that_was_kept_up_equals_one_worked_out_anew(seed):
    random, past = Random(seed), History()
    exchanges = Exchanges(past, ())
    questions = [
        {key: random.choice(FILTERS[key]) for key in random.sample(sorted(FILTERS), random.randint(0, 3))}
        for _ in range(random.choice([8, 100]))
    ]
    for event in course(random, 40):
        past.append(event)
        for filters in random.sample(questions, 3):
            got = None
            with suppress(Unread):
                got = [
                    (x["number"], x["status"], x["deliveries"], x["fault"]) for x in exchanges.on(LINK, filters)
                ]
            assert got == by_hand(past, filters), filters


def test_what_happens_later_changes_no_event_and_no_earlier_answer():
    past, given, answers = History(), [], []
    exchanges = Exchanges(past, ())
    for event in course(Random(1), 20):
        past.append(event)
        given.append(event)
        answer = exchanges.on(LINK, {})
        answers.append((answer, [(each["status"], each["deliveries"], each["ended"]) for each in answer]))

    assert list(past) == given
    for answer, then in answers:
        assert [(each["status"], each["deliveries"], each["ended"]) for each in answer] == then
    with pytest.raises(AttributeError):
        given[0].link = "b->a"


def exchange(past, number, sent, body=b"{}"):
    past.append(events.Sent(0, number, LINK, 1, sent))
    past.append(events.Delivered(0, number))
    past.append(events.Answered(0, number, 1, reply(200, body)))


@pytest.mark.parametrize(
    "filters",
    [
        lambda n: {},
        lambda n: {"method": "POST", "status": 200},
        lambda n: {"path": "/jobs/*/start"},
        lambda n: {"path": f"/jobs/{n}/start"},
        lambda n: {"path": f"/jobs/{n}/*"},
        lambda n: {"method": "POST", "query": {"n": str(n)}},
        lambda n: {"request": {"json": {"kind": "job", "n": n}}},
    ],
)
def test_asking_after_each_exchange_costs_the_same_each_time(filters):
    def ask(count):
        past = History()
        exchanges = Exchanges(past, ())
        for n in range(1, count):
            exchange(past, n, request(f"/jobs/{n}/start?n={n}", "POST", body=b'{"kind": "job", "n": %d}' % n))
            assert exchanges.on(LINK, filters(n))[-1]["number"] == n

    assert 5.5 * lines_run(ask, 40) > lines_run(ask, 200)


def test_bodies_are_held_as_bytes_however_they_are_asked_about_and_written():
    count, body = 100, json.dumps([{"n": n} for n in range(500)]).encode()
    tracemalloc.start()
    try:
        past = History()
        exchanges = Exchanges(past, ())
        for n in range(1, count + 1):
            exchange(past, n, request("/"), b'{"n": %d, "rows": %b}' % (n, body))
        assert len(exchanges.on(LINK, {"reply": {"json": {"n": 7}}})) == 1
        assert sum(map(len, trace.lines("LAB", past, Masker()))) > count * len(body) / 2
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()

    assert peak < 4 * count * len(body)


@pytest.mark.parametrize(("limit", "value"), [("MAX_EXCHANGES", 3), ("MAX_RECORDED_BYTES", 300)])
def test_a_full_trace_takes_no_more_and_answers_nothing(monkeypatch, limit, value):
    monkeypatch.setattr(history, limit, value)
    past = History()
    for n in range(1, 10):
        exchange(past, n, request("/"))

    assert 0 < len(past.exchanges()) < 9
    with pytest.raises(Unread, match="reached its limit"):
        Exchanges(past, ()).on(LINK, {})
