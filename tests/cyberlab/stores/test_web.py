"""HTTP/2 and WebSocket on a link: Hypercorn, under HTTPX, curl and two WebSocket clients."""

from functools import partial

import pytest

from tests.cyberlab.stores import plays
from tests.cyberlab.stores.plays import HERE, LINK, URL, fault, passes, write

pytestmark = pytest.mark.slow

SERVER = ["hypercorn", "--workers=0", "--bind=127.0.0.1:{{ port }}", f"{HERE}/web.py:app"]
LAB = {"services": {"db": {"command": SERVER, "ready": "tcp"}}}
client = partial(plays.client, script="web.py")


def curl(how, path):
    argv = ["curl", "-sS", how, "-d", "hi", "-w", " %{http_version}", URL + path]
    return {"command": argv, "expect": {"stdout": "hi 2"}}


def applied(text):
    return {"http": {"service": "db", "path": "/"}, "expect": {"text": text}}


def holds(condition):
    return {"assert": {"that": condition.replace("on(", f"exchanges('{LINK}', ")}}


def test_two_clients_of_http2_are_read(project):
    seen = passes(
        project,
        LAB,
        client("post_large", "/a", prints="HTTP/2 200 300000"),
        client("post", "/b", "/c", prints="HTTP/2 200 2 HTTP/2 200 2"),
        curl("--http2-prior-knowledge", "/d"),
        {
            "command": ["curl", "-sS", "--http2", "-o/dev/null", "-w%{http_version}", URL],
            "expect": {"stdout": "2"},
        },
        holds("on(path='/d', request={'text': 'hi'}, reply={'text': 'hi'}) | length == 1"),
    )

    assert sorted(seen) == [("GET /", 200), *((f"POST /{path}", 200) for path in "abcd")]


def test_each_fault_on_http2_leaves_the_callee_as_it_says(project):
    passes(
        project,
        LAB,
        *(fault("drop_request", "POST /a"), client("post", "/a", prints="lost"), applied("")),
        *(fault("respond", "POST /b", status=429, body="no!"), client("post", "/b", prints="HTTP/2 429 3")),
        *(fault("late", "POST /c", id="slow"), client("post", "/c", prints="lost"), applied("")),
        *({"fault": {"release": "slow"}}, applied("/c")),
        *(fault("respond_after", "POST /d"), client("post", "/d", prints="HTTP/2 503 0")),
        *(fault("drop_response", "POST /e"), client("post_large", "/e", prints="lost"), applied("/c /d /e")),
        holds("on(method='POST', delivered=true) | map(attribute='status') | list == [200, 200, 200]"),
    )


def test_a_fault_that_http2_cannot_meet_says_so(project):
    ran = project.cyberlab(
        "run", write(project, LAB, [fault("duplicate", "**"), curl("--http2-prior-knowledge", "/a")])
    )

    assert ran.code == 3
    assert "never fired, as it cannot happen to `POST /a`" in " ".join(ran.out.split())


def test_websocket_messages_are_read_and_lost(project):
    seen = passes(
        project,
        LAB,
        client("chat", "a", "a", prints="AA\nAA"),
        client("chat_plainly", prints="70000"),
        *(fault("drop_request", "SEND /chat"), client("chat", "b", prints="lost")),
        *(fault("drop_response", "RECEIVE /chat"), client("chat", "c", prints="lost")),
        applied("aa aa xxxxxxxxx cc"),
        holds("on(operation='SEND /chat')[1].request.text == 'aa'"),
        holds("on(operation='RECEIVE /chat', fault='drop_response')[0].reply.text == 'CC'"),
    )

    assert seen[:3] == [("GET /chat", 101), ("SEND /chat", None), ("RECEIVE /chat", "MESSAGE")]
