from cyberguard import chain
from cyberlab.evidence.manifest import Check
from cyberlab.model.verdict import Verdict
from cyberlab.report import timeline
from tests.cyberlab.report.written import event, exchange, report, trace


def order(events):
    moments = timeline.moments(timeline.read(trace(events)))
    return [f"{kind} {e.number or e.name or e.state}".removeprefix("event ") for kind, e, *_ in moments]


def test_a_reply_follows_the_calls_that_were_made_for_it():
    events = [
        event("task", 0, name="first", check=True, result="passed"),
        exchange(1, 1, 4),
        exchange(2, 2, 3, "a->b"),
        event("task", 3.9, name="second", check=True, result="passed"),  # the runner's clock is behind
        exchange(3, 5, 6),
    ]
    assert order(events) == ["first", "1", "2", "reply 2", "reply 1", "second", "3", "reply 3"]


def test_a_late_request_is_answered_only_after_its_release():
    fault = {"id": "f", "do": "late", "link": "client->a"}
    events = [
        exchange(1, 1, 1.5, fault="late", caller_got=None),
        event("fault", 1, state="fired", exchange=1, **fault),
        exchange(2, 2, 3),
        event("fault", 4, state="released", **fault),
    ]
    assert order(events) == ["1", "2", "reply 2", "released", "reply 1"]


def test_a_task_that_could_not_be_done_is_shown():
    assert order([event("task", 0, name="stuck"), event("task", 1, name="chore", result="done")]) == ["stuck"]


def test_each_kind_of_reply_is_told_apart():
    page = report(
        [
            exchange(1, 1, 2, fault="drop_response", caller_got=None),
            exchange(
                2, 3, 4, fault="respond", status=None, reply=None, deliveries=0, caller_got={"status": 503}
            ),
            exchange(3, 5, 6, status=None, reply=None, caller_got=None),
        ]
    )
    told = ["200, never received", "503, from the fault proxy", ">no reply<"]
    assert [page.count(each) for each in told] == [1, 1, 1]


def test_a_huge_run_gives_a_small_page_that_keeps_what_matters():
    body = {"text": "x" * 3000}
    events = [exchange(n, n, n + 0.5, request=body) for n in range(1, 10_001)]
    events[7000]["fault"] = "delay"
    checks = [Check(f"check {n}", Verdict.PASSED, "play.yaml:1", 0) for n in range(10_000)]
    checks[9000] = Check("the needle", Verdict.FAILED, "play.yaml:1", 0)
    entries = [(n, "0" * 64, b'{"event":"event-%d."}' % n) for n in range(1, 50_001)]
    ledger = b"".join(chain.write_history(chain.Anchor(chain.GENESIS, ""), entries))

    page = report(events, checks, ledger)

    assert len(page) < 1_500_000
    for kept in ("GET /7001", "GET /10000", "the needle", "event-1.", "event-50000.", "events left out here"):
        assert kept in page
    assert "9,799 more checks in manifest.json" in page
    assert "49,800 records not shown" in page
