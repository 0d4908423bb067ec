"""Stand-ins for outside hosts, under stock clients that are told nothing but a URL."""

import json
import shutil
import sys
from pathlib import Path

import pytest

from cyberlab.playbook.load import load
from cyberlab.playbook.play import Options
from cyberlab.playbook.source import PlaybookError
from cyberlab.protocols.http.proxying import destination
from tests.cyberlab.explore.summaries import explore
from tests.support import lacking

ORDER = {"http": {"service": "shop", "method": "POST", "path": "/orders"}, "expect": {"status": 200}}
CHARGE = "api.pay.example /charges 1\n"

SESSION = """
import requests, sys
session = requests.Session()
for url in sys.argv[1:]:
    try:
        reply = session.post(url, data="x" * 300_000, timeout=10)
        print(reply.text if reply.ok else reply.status_code)
    except requests.ConnectionError as error:
        print(type(error).__name__)
"""

RAW = """
import os, socket, sys
with socket.create_connection(("127.0.0.1", os.environ["http_proxy"].rpartition(":")[2])) as proxy:
    proxy.sendall(sys.stdin.buffer.read())
    if "listen" in sys.argv:
        print(proxy.makefile().read())
"""

WEBSOCKET = r"""
import os, socket
with socket.create_connection(("127.0.0.1", os.environ["http_proxy"].rpartition(":")[2])) as proxy:
    proxy.sendall(b"GET ws://api.pay.example/ HTTP/1.1\r\nConnection: upgrade\r\nUpgrade: websocket\r\n\r\n")
    replies = proxy.makefile("rb")
    while replies.readline().strip():
        pass
    proxy.sendall(b"\x81\x82\0\0\0\0hi")
    print(replies.read(4)[2:].decode())
"""


def write(project, *tasks, **more):
    shutil.copytree(Path(__file__).with_name("services"), project.folder, dirs_exist_ok=True)
    return project.write("play.yaml", json.dumps([{"lab": "lab.yaml", "tasks": tasks, **more}], indent=1)).name


def session(*urls, prints):
    return {"command": [sys.executable, "-c", SESSION, *urls], "expect": {"stdout": "\n".join(prints)}}


def raw(text, *arguments):
    return {"command": {"argv": [sys.executable, "-c", RAW, *arguments], "stdin": text}}


def seen(service, text):
    return {"file": {"service": service, "path": "seen"}, "expect": {"text": text}}


def events(ran, kind):
    return [each for each in ran.read("trace.json")["events"] if each["type"] == kind]


def test_a_services_call_is_on_its_link_and_meets_faults(project, connection):
    play = write(
        project,
        {"fault": {"link": "shop->pay", "do": "drop_response"}},
        ORDER,
        seen("pay", CHARGE * 2),
        {
            "assert": {
                "that": ["exchanges('shop->pay', path='/charges') | length == 2", "not exchanges('shop->mail')"]
            }
        },
    )

    ran = project.cyberlab("run", play, "-c", connection)

    assert ran.code == 0, ran.out


def test_one_client_reaches_each_host_with_and_without_tls(project):
    if not shutil.which("curl"):
        lacking("curl is not installed")
    urls = [
        "http://api.pay.example/a",
        "http://mail.test:8025/b?c",
        "https://mail.test/d",
        "https://a.files.pay.example",
    ]
    answers = ["pay /a", "mail /b?c", "mail /d", "pay /"]
    curl = ["curl", "-sS", "-H", "Expect: 100-continue", "-d", "x", *urls]
    pipelined = "".join(
        f"POST http://{host}/{n} HTTP/1.1\r\nHost: {host}\r\nConnection: {then}\r\n\r\n"
        for n, (host, then) in enumerate([("api.pay.example", "keep-alive"), ("mail.test", "close")])
    )
    play = write(
        project,
        session(*urls, *urls, prints=answers * 2),
        {"command": curl, "expect": {"stdout": "".join(answers)}},
        raw(pipelined, "listen") | {"register": "both"},
        {"assert": {"that": "0 < both.stdout.find('pay /0') < both.stdout.find('mail /1')"}},
        raw("POST http://api.pay.example/unheeded HTTP/1.1\r\n\r\n"),
        {"assert": {"that": "exchanges('client->pay', path='/unheeded', status=200) != []"}, "retries": 200},
        {"command": [sys.executable, "-c", WEBSOCKET], "expect": {"stdout": "hi"}},
        {"service": {"name": "pay", "state": "stopped"}},
        session(*urls, prints=["ProxyError", *answers[1:3], "ProxyError"]),
    )

    ran = project.cyberlab("run", play)

    assert ran.code == 0, ran.out


def test_any_other_host_is_refused_and_no_check_holds_for_that(project):
    play = write(
        project,
        ORDER,
        session("http://other.invalid/key?token=hunter2hunter2", prints=["403"]),
        raw("GET / HTTP/1.1\r\n\r\n", "listen"),
        {
            "command": [
                "env",
                "-u",
                "SSL_CERT_FILE",
                sys.executable,
                "-c",
                "import sys, urllib.request as r; r.urlopen(sys.argv[1])",
                "https://mail.test",
            ],
            "expect": {"rc": 1},
        },
        {"assert": {"that": "exchanges('shop->pay') == []"}},
        vars={"charge_at": "https://api2.pay.example/charges"},
    )

    ran = project.cyberlab("run", play)

    links = ["shop->api2.pay.example"] * 2 + ["client->other.invalid", "client->unknown", "client->mail.test"]
    assert (ran.code, [each["link"] for each in events(ran, "refused")]) == (3, links), ran.out
    assert "4 of 4 checks passed" in ran.out
    assert ran.out.count("a call from shop to api2.pay.example was refused") == 1
    assert "may not trust `lab_ca`" in ran.out
    assert "shop to api2.pay.example: " in (ran.bundles[0] / "report.html").read_text()


def test_a_play_can_say_that_a_refused_host_does_not_matter(project):
    call = session("https://telemetry.example", prints=["ProxyError"])

    ran = project.cyberlab("run", write(project, call, explore={"ignore": [{"link": "*->telemetry.example"}]}))

    assert (ran.code, len(events(ran, "refused"))) == (0, 1), ran.out


@pytest.mark.slow
def test_exploration_faults_a_stand_in_and_misses_one_that_only_a_task_called(project):
    reads_mail = {"http": {"service": "mail", "path": "/"}, "expect": {"status": 200}}
    scope = {"faults": ["drop_response"], "retry_wait": 0}
    play = write(project, ORDER, invariants=[seen("pay", CHARGE), reads_mail], explore=scope)

    ran, summary = explore(project, play)
    mended, _ = explore(project, play, "--link", "!*->mail", "--link", "!shop->pay")

    assert [each.schedule for each in summary.violations] == [["drop_response at shop->pay POST /charges #1"]]
    assert [gap.problem for gap in summary.gaps] == ["nothing called the stand-in mail in any run"], ran.out
    assert mended.code == 0, mended.out


def test_a_lab_without_hostnames_has_no_proxy_variables(project):
    ran = project.play("""
        - lab: {services: {idle: {command: [sleep, "60"]}}}
          tasks: [{command: [env], register: env}, {assert: {that: "'proxy' not in env.stdout | lower"}}]
    """)

    assert ran.code == 0, ran.out


@pytest.mark.parametrize(
    ("entry", "problem"),
    [
        ("hostnames: ['https://b.example']", "no scheme or port"),
        ("hostnames: ['b.example:443']", "no scheme or port"),
        ("hostnames: [localhost]", "a hostname in lower case"),
        ("hostnames: [127.0.0.1]", "a hostname in lower case"),
        ("hostnames: ['*.example']", "a hostname in lower case"),
        ("hostnames: [a.example]", "a already stands in for `a.example`"),
        ("hostnames: [b.example], protocol: redis", "b speaks redis"),
    ],
)
def test_hostnames_that_cannot_work_are_refused(project, entry, problem):
    services = f"{{a: {{command: [a], hostnames: [a.example]}}, b: {{command: [b], {entry}}}}}"

    with pytest.raises(PlaybookError, match=problem):
        load(project.write("play.yaml", f"- lab: {{services: {services}}}\n  tasks: []"), Options())


@pytest.mark.parametrize(
    ("written", "host", "sent"),
    [
        (b"CONNECT A.Example.:443 HTTP/1.1\r\n\r\n", "a.example", None),
        (b"GET http://me:pw@a.test:80?q HTTP/1.1\r\n\r\n", "a.test", b"GET /?q HTTP/1.1\r\n\r\n"),
        (
            b"PUT https://a.test/b HTTP/1.1\r\nProxy-Connection: x\r\nA: b\r\n\r\nProxy-Connection: y\n",
            "a.test",
            b"PUT /b HTTP/1.1\r\nA: b\r\n\r\nProxy-Connection: y\n",
        ),
    ],
)
def test_a_stand_in_gets_a_request_as_if_there_were_no_proxy(written, host, sent):
    assert destination(written) == (host, sent)
