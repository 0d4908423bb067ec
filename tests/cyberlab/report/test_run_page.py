from cyberguard import chain
from cyberlab.evidence.manifest import Check
from cyberlab.model.events import FaultEvent
from cyberlab.model.verdict import Verdict
from cyberlab.report import timeline
from cyberlab.runner import logs
from tests.cyberlab.report.written import event, exchange, report, trace
from tests.cyberlab.written import history_of, request

APP = """
import os
from http.server import BaseHTTPRequestHandler, HTTPServer

class Handler(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def do_GET(self):
        print("I know", os.environ["TOKEN"])
        self.send_error(404)

def main():
    print("starting")
    HTTPServer(("127.0.0.1", int(os.environ["PORT"])), Handler).serve_forever()
"""
STOPPED_SHORT = """
- lab:
    secrets: [token]
    services:
      app: {python: "app:main", env: {PORT: "{{ port }}", TOKEN: "{{ secrets.token }}"}, ready: tcp}
  tasks:
    - {name: Left out, when: 1 == 2, block: [{assert: {that: 1 == 1}}, {assert: {that: 2 == 2}}]}
    - {http: {service: app, path: /}, expect: {status: 200}}
    - {name: No check, http: {service: app, path: /}}
    - {name: Lends its name, block: [{assert: {that: 1 == 1}}]}
  invariants:
    - {name: An invariant, assert: {that: 1 == 1}}
"""


def order(events, **more):
    moments = timeline.moments(timeline.read(trace(events, **more)))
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


def test_log_lines_stand_where_they_were_written_and_stay_text():
    texts = ["Traceback:", "  File x", "\x1b[31mOSError\x1b[0m: <gone>", "bye"]
    log = [{"at": 1.5, "service": "a", "text": text} for text in texts] + [
        {"at": 9, "service": "a", "text": "last"}
    ]
    events = [exchange(1, 1, 2), exchange(2, 3, 4)]

    assert order(events, log=log) == ["1", "log a", "reply 1", "2", "reply 2", "log a"]
    assert "OSError: &lt;gone&gt;<i> and 3 more lines" in report(events, log=log)


def test_of_a_long_log_the_lines_around_the_first_fault_and_the_last_are_kept():
    history = history_of(request("/"))
    history.append(FaultEvent(500, "f", "late", "a->b", "fired", 1))
    written = b"".join(b"%d\n" % number for number in range(-5, 1000)) + b"unfinished"

    lines = logs.timed("a", written, [(-1, 5), *((at, 1) for at in range(1000))], history)

    assert [(line.at, line.text) for line in lines] == [
        (n, str(n)) for n in (*range(460, 600), *range(940, 1000))
    ]


def test_a_failed_run_shows_its_masked_log_and_the_checks_that_never_ran(project):
    project.write("app.py", APP)

    ran = project.play(STOPPED_SHORT)

    kept, page = ran.read("trace.json"), (ran.bundles[0] / "report.html").read_text()
    assert [each["name"] for each in kept["never_run"]] == ["Lends its name", "An invariant"]
    assert "; 2 more checks never ran\n" in ran.out
    assert ran.out.endswith(f"Report: artifacts/{ran.bundles[0].name}/report.html\n")
    assert [line["text"] for line in kept["log"]] == ["I know [secret:token]"]
    assert ("I know [secret:token]" in page, "2 checks never ran" in page) == (True, True)


def test_connections_are_named_only_on_a_link_that_has_two_at_work_at_once():
    racing = [exchange(1, 1, 4, "a->db", connection=7), exchange(2, 2, 3, "a->db", connection=9)]
    page = report([*racing, exchange(3, 5, 6, connection=1), exchange(4, 7, 8, connection=2)])

    assert [page.count(f" connection {number}<") for number in (1, 2, 3)] == [2, 2, 0]
