"""Traffic that is hard to see, and processes that are hard to reach. Each play has its verdict and reason."""

import json
import socket

import pytest

from tests.cyberlab.lab.plays import write
from tests.support import Project, eventually

pytestmark = pytest.mark.slow

LINK = "caller->server"
ALWAYS = {"assert": {"that": "true"}}
MEBIBYTE = 1 << 20


def play(*tasks, entry="server", env=None, **more):
    server = {"python": f"awkward:{entry}", "env": {"PORT": "{{ port }}", **(env or {})}, "ready": "tcp"}
    caller = {"command": ["true"], "env": {"URL": "{{ link('server') }}"}, "autostart": False}
    return {"lab": {"services": {"server": server, "caller": caller}}, "tasks": list(tasks), **more}


def running(command, **entry):
    return {"lab": {"services": {"app": {"command": command, **entry}}}, "tasks": [ALWAYS]}


def post(path):
    return f"POST {path} HTTP/1.1\r\n\r\n"


def talk(*steps, hears=None):
    argv = ["python", "-IS", "{{ lab_dir }}/awkward.py", f"{{{{ links['{LINK}'] }}}}"]
    task = {"command": {"argv": argv, "stdin": json.dumps(steps)}}
    return task | ({"expect": {"that": f"response.stdout.endswith({hears!r})"}} if hears else {})


def http(path, timeout=30, **expected):
    task = {"http": {"service": "server", "method": "POST", "path": path, "timeout": timeout}}
    return task | ({"expect": expected} if expected else {})


def check(condition):
    return {"assert": {"that": condition}}


def noted(*lines, service="server"):
    expected = {"text": "".join(f"{line}\n" for line in lines)}
    return {"file": {"service": service, "path": "seen"}, "expect": expected, "retries": 1000, "delay": 0.01}


def server(**order):
    return {"service": {"name": "server", **order}}


def fault(do, **more):
    return {"fault": {"link": LINK, "do": do, **more}}


NO_CHARGE = check(f"exchanges('{LINK}', path='/charge') == []")
GO = {"file": {"service": "server", "path": "go", "state": "written", "content": ""}}
IS_DEAD = server() | {"expect": {"running": False}}
STREAM = post("/stream"), "<some"
PROGRESS = "print('50%' * 1_500_000, end='END', flush=True); open('up', 'w'); import time; time.sleep(600)"
ANNOUNCING = play(noted("called back", service="announcer"))
ANNOUNCING["lab"]["services"]["announcer"] = {
    "python": "awkward:announcer",
    "env": {"PORT": "{{ port }}", "SERVER": "{{ link('server') }}", "SELF": "{{ link('announcer') }}"},
    "ready": "/health",
    "after": "server",
}

CASES = {
    "traffic that was read can be absent": (play(talk(post("/other"), "<all"), NO_CHARGE), "passed", ""),
    "what only begins like HTTP/2": (
        play(talk("PRI * HTTP/2.0\r\n\r\nSM\r\n\r\nCHARGE\n", "<all", hears="done\n"), NO_CHARGE),
        "inconclusive",
        "HTTP/2",
    ),
    "another protocol": (play(talk("CHARGE\n", "<all", hears="done\n"), NO_CHARGE), "inconclusive", "not HTTP"),
    "a head over the limit": (
        play(talk(f"POST /charge HTTP/1.1\r\nX: {'a' * 70_000}\r\n\r\n", "<all"), noted("/charge"), NO_CHARGE),
        "inconclusive",
        "over the limit of 64 KiB",
    ),
    "an upgrade to h2c, and a half-close after it": (
        play(talk(post("/upgrade"), "<some", "charge", "<half-close", "<all", hears="CHARGE"), NO_CHARGE),
        "inconclusive",
        "not HTTP/2",
    ),
    "a callee that speaks first": (
        play(talk("<some", hears="220 ready\n"), NO_CHARGE, env={"GREETING": "220 ready\n"}),
        "inconclusive",
        "not HTTP",
    ),
    "a Brotli body": (
        play(talk(post("/brotli"), "<all"), check(f"exchanges('{LINK}', reply={{'json': {{}}}}) == []")),
        "inconclusive",
        "encoded as `br`",
    ),
    "a fault on a link that could not be read": (
        play(fault("drop_request", optional=True), talk("CHARGE\n", "<all", hears="done\n")),
        "inconclusive",
        "may have missed its request",
    ),
    "the reply to a caller that has left": (
        play(talk(post("/patient")), GO, invariants=[check(f"exchanges('{LINK}', status=200) == []")]),
        "failed",
        "got 1",
    ),
    "the reply to a playbook that has timed out": (
        play(
            http("/patient", timeout=0.05, error="timeout"),
            GO,
            invariants=[check("exchanges('client->server', status=200)[0].caller_got is none")],
        ),
        "passed",
        "",
    ),
    "a playbook that timed out in a reply did not get its rest": (
        play(
            http("/halting", timeout=0.1, error="timeout"),
            GO,
            invariants=[
                check("exchanges('client->server')[0].reply.text == 'half and the rest'"),
                check("(exchanges('client->server')[0].caller_got or {'text': 'half'}).text == 'half'"),
            ],
        ),
        "passed",
        "",
    ),
    "a caller that leaves a silent stream": (
        play(
            talk(*STREAM, hears="hello\n\n"),
            noted("/stream", "the caller left"),
            check(f"exchanges('{LINK}', status=200)[0].reply.text.startswith('data: hello')"),
        ),
        "passed",
        "",
    ),
    "a kill after a stream has begun": (
        play(fault("kill_callee_after"), talk(*STREAM), IS_DEAD, noted("/stream")),
        "passed",
        "",
    ),
    "a dead callee refuses, until it is back": (
        play(
            server(state="killed"),
            talk(hears="ConnectionRefusedError"),
            http("/", error="connection refused"),
            server(state="started"),
            talk(post("/"), "<all", hears="200 OK\r\n\r\n"),
        ),
        "passed",
        "",
    ),
    "a service that has announced itself is not refused": (ANNOUNCING, "passed", ""),
    "a full disk reaches a daemon": (
        play(
            server(disk="full"),
            http("/", status=507),
            server(disk="free"),
            http("/", status=200),
            entry="daemon",
        ),
        "passed",
        "",
    ),
    "a pause reaches a daemon": (
        play(
            server(state="paused"),
            http("/", timeout=0.2, error="timeout"),
            server(state="started"),
            noted("/"),
            entry="daemon",
        ),
        "passed",
        "",
    ),
    "a kill reaches a daemon": (
        play(fault("kill_callee_before"), talk(*STREAM), http("/", error="connection refused"), entry="daemon"),
        "passed",
        "",
    ),
    "a late request that is slow still overtakes": (
        play(
            {"fault": {"link": "client->server", "do": "late", "before": {"link": LINK}}},
            http("/slow"),
            talk(post("/next"), "<all"),
            noted("/slow", "/next"),
        ),
        "passed",
        "",
    ),
    "a kill of what was not running": (
        play(server(state="stopped"), fault("kill_callee_before"), talk(*STREAM), IS_DEAD),
        "inconclusive",
        "server was not running",
    ),
    "a lost reply that was never given": (
        play(server(state="stopped"), fault("drop_response"), talk(*STREAM), IS_DEAD),
        "inconclusive",
        "the callee never got the request",
    ),
    "a missing program": (
        play({"command": ["no-such-program"], "expect": {"stdout": ""}}),
        "inconclusive",
        "cannot run no-such-program",
    ),
    "a program that lies beside the lab file": (
        running(["./awkward.py"]),
        "inconclusive",
        'Did you mean "{{ lab_dir }}/awkward.py"? Programs do not start in',
    ),
    "a script whose name is mistyped": (
        running(["python", "{{ lab_dir }}/awkwad.py"], ready="tcp"),
        "inconclusive",
        'Did you mean "{{ lab_dir }}/awkward.py"?',
    ),
    "a module that is not on the path": (
        running(["python", "-m", "awkward"], ready="tcp"),
        "inconclusive",
        'Add PYTHONPATH: "{{ lab_dir }}"',
    ),
    "a service whose program is missing": (running(["no-such-program"]), "inconclusive", "cannot run no-such"),
    "a service whose function is missing": (
        {"lab": {"services": {"app": {"python": "json:no_such"}}}, "tasks": [ALWAYS]},
        "inconclusive",
        "cannot run json:no_such: AttributeError",
    ),
    "errors without end": (
        play({"command": ["sh", "-c", "cat /dev/zero >&2"], "expect": {"stdout": ""}}),
        "inconclusive",
        "more than the limit of 16 MiB",
    ),
    "a script gets no container engine": (
        running(["sh", "-c", 'test -S "${DOCKER_HOST#unix://}" || echo "$DOCKER_HOST"'], ready="tcp"),
        "inconclusive",
        "a-service-gets-no-container-engine",
    ),
    "a log without a line feed": (
        running(["python", "-c", PROGRESS], ready=["test", "-e", "up"]),
        "passed",
        "",
    ),
}


@pytest.fixture(scope="module")
def bundles(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("awkward"))
    ran = project.cyberlab(
        "run", write(project, *({"name": name, **play} for name, (play, *_) in CASES.items()))
    )
    assert len(ran.bundles) == len(CASES), ran.out
    return {manifest_of(bundle)["play"]: bundle for bundle in ran.bundles}


def manifest_of(bundle):
    return json.loads((bundle / "manifest.json").read_bytes())


def test_each_gets_its_verdict_for_its_reason(bundles):
    wrong = {}
    for name, (_, verdict, words) in CASES.items():
        manifest = manifest_of(bundles[name])
        details = [*manifest["reasons"], *(check.get("detail", "") for check in manifest["checks"])]
        said = [line for detail in details for line in detail.split("\n") if " | " not in line[:8]]
        if manifest["verdict"] != verdict or words not in "\n".join(said):
            wrong[name] = manifest["verdict"], said

    assert wrong == {}
    log = (bundles["a log without a line feed"] / "logs/app.log").read_bytes()
    assert (3 * MEBIBYTE <= len(log) < 4_500_000, log[-6:]) == (True, b"50%END")


def test_a_service_that_is_only_a_container_engines_client_is_refused(project):
    ran = project.cyberlab("check", write(project, running(["/usr/bin/docker", "run", "redis"])))

    assert (ran.code, "its container would live on" in ran.out) == (2, True), ran.out


@pytest.mark.parametrize("state", ["killed", "paused"])
def test_a_victim_whose_address_still_answers_makes_the_play_inconclusive(project, state):
    """The service only asks for its port to be served, as the client of an engine or of systemd does."""
    port = project.folder / "port"
    asking = running(["sh", "-c", f"echo {{{{ port }}}} > {port}; exec sleep 600"], ready="tcp")
    asking["tasks"] = [{"service": {"name": "app", "state": state}}]
    asking["tasks"] += [{"http": {"service": "app"}, "expect": {"status": 200}}]

    with project.start("run", write(project, asking)) as runner:
        number = int(eventually(lambda: port.exists() and port.read_text(), "the service to start"))
        with socket.create_server(("127.0.0.1", number)) as elsewhere:
            elsewhere.settimeout(30)
            while not (connection := elsewhere.accept()[0]).recv(999):  # a probe
                connection.close()
            with connection:
                connection.sendall(b"HTTP/1.0 200 OK\r\n\r\n")
        out, _ = runner.communicate(timeout=60)

    assert (runner.returncode, "app still answered" in out) == (3, True), out
