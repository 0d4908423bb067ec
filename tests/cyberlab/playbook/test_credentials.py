"""A user's own credential is in nothing that a command prints or leaves. Each is made up, and says FAKE."""

import base64
import json
import re

import pytest

from tests.support import Project

pytestmark = pytest.mark.slow

APP = """
import base64, gzip, json, os, urllib.parse
from http.server import BaseHTTPRequestHandler, HTTPServer


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        print("request", *self.headers.values(), *urllib.parse.parse_qs(body.decode()).values())
        with open("runs", "a") as runs:
            runs.write("x")
        self.send_response(200)
        self.send_header("Set-Cookie", "sid=" + "fakecookie".upper())
        reply = json.dumps({"access_token": "fakereply".upper(), "n": 20240101}).encode()
        if self.path != "/plain":
            self.send_header("Content-Encoding", "gzip")
        self.end_headers()
        self.wfile.write(reply if self.path == "/plain" else gzip.compress(reply))


def main():
    for value in filter(None, map(os.environ.get, ("VENDOR_API_KEY", "OTHER"))):
        print(value, urllib.parse.quote(value), json.dumps(value), base64.b64encode(value.encode()).decode())
    HTTPServer(("127.0.0.1", int(os.environ["PORT"])), Handler).serve_forever()
"""
LAB = """
services:
  app: {python: "app:main", env: {PORT: "{{ port }}"}, ready: tcp}
"""
PLAYS = """
- name: Every place
  lab:
    extends: lab.yaml
    services: {app: {env: {VENDOR_API_KEY: "{{ a }}", OTHER: "{{ secrets.OTHER }}"}}}
    evidence: {dump.gz: {http: {service: app, method: POST}, format: raw}}
  vars: {own: FAKEwritten, url: "postgres://app:{{ b }}@db/app"}
  tasks:
    - debug: {msg: "{{ [a, b, c, d, e, f, g, own, url, db_password, conf.inner] }}"}
    - http:
        service: app
        method: POST
        headers: {Authorization: "Basic {{ ('bob:' ~ c) | b64encode }}", Idempotency-Key: order-12345678}
        cookies: {sid: "{{ d }}"}
        query: {access_token: "{{ e | default('FAKEunused') }}", api_key: "{{ conf.inner }}"}
        body: "user=bob&password={{ f }}"
      register: reply
      expect: {that: response.json.access_token | lower == "fakereply"}
    - debug: {var: reply}
    - {http: {service: app, method: POST, path: "/{{ g }}", body: q=FAKEhidden}, no_log: true}
    - {command: [sh, -c, "echo fakeminted | tr a-z A-Z"], register: minted}
    - debug: {var: minted.stdout}
    - name: Log in with {{ item }}
      loop: ["{{ minted.stdout }}", "{{ own }}", FAKElooped, "{{ own }}"]
      http: {service: app, method: POST, bearer: "{{ item }}"}
    - {http: {service: app, method: POST, json: {password: FAKE}}}
  invariants:
    - assert: {that: 'exchanges("client->app", method="POST") == []'}
    - {assert: {that: false}, name: PADDING, vars: {own: FAKEwrittenagain}}
- name: Ordinary words
  lab:
    extends: lab.yaml
    services: {app: {env: {A_PASSWORD: "{{ words_token }}", POSTGRES_PASSWORD: postgres, PIN_SECRET: 20240101}}}
    evidence: {state.json: {http: {service: app, method: POST, path: /plain}}}
  tasks:
    - {http: {service: app, method: POST}, expect: {status: 200, json: {n: 20240101}}}
""".replace("PADDING", "x" * 103)  # so that the excerpt of that line ends within the value
WORDS = ["passed", "reply", "POST", "tasks", "exchange", "status", "headers", "true", "json"]


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("credentials"))
    project.write("app.py", APP)
    project.write("lab.yaml", LAB)
    return project


@pytest.fixture(scope="module")
def ran(project):
    given = {name: f"FAKE{name}-välue" for name in "abcdefg"} | {"d": "FAKEcookie", "db_password": "FAKE1"}
    given |= {"conf": {"inner": "FAKEinner"}, "words_token": WORDS}
    return project.play(PLAYS, "-e", json.dumps(given), "--secret", "OTHER", env={"OTHER": "FAKE other"})


def leaks(project, *runs):
    marks = ["FAKE", base64.b64encode(b"FAKE")[:5].decode()]
    stored = [path.read_text() for path in project.folder.glob("artifacts/**/*") if path.is_file()]
    lines = (line for text in [*(each.out for each in runs), *stored] for line in text.split("\n"))
    return [line[max(line.find(mark) - 80, 0) :][:160] for line in lines for mark in marks if mark in line]


def events(ran, play, kind):
    (bundle,) = (
        each for each in ran.bundles if json.loads((each / "manifest.json").read_bytes())["play"] == play
    )
    return [each for each in json.loads((bundle / "trace.json").read_bytes())["events"] if each["type"] == kind]


def test_a_run_shows_and_keeps_none(project, ran):
    assert (ran.code, "1 of 3 checks passed" in ran.out) == (1, True), ran.out
    assert "dump.gz could not be kept: it holds a credential" in ran.out
    assert leaks(project, ran) == []


def test_equal_credentials_have_equal_labels_and_other_values_stay(ran):
    first, _, *looped, _ = (each["request"]["headers"] for each in events(ran, "Every place", "exchange"))
    labels = [each["authorization"] for each in looped]

    assert (len({*labels}), labels[1]) == (3, labels[3])
    assert first["idempotency-key"] == "order-12345678"


def test_a_password_that_is_an_ordinary_word_corrupts_no_bundle(project, ran):
    (task,), (exchange,) = (events(ran, "Ordinary words", kind) for kind in ("task", "exchange"))
    verified = project.cyberlab("verify", "artifacts", "--latest")

    assert "PASSED  1 of 1" in ran.out
    assert (task["result"], exchange["method"], exchange["caller_got"]) == ("passed", "POST", "reply")
    assert verified.code == 0, verified.out


def test_a_violation_says_which_credentials_it_needs_and_replays_with_them(project):
    project.write(
        "explored.yaml",
        """
        - lab: {extends: lab.yaml, services: {app: {env: {OTHER: "{{ secrets.OTHER }}"}}}}
          explore: {retry_wait: 0, faults: [duplicate]}
          faults: [{link: client->app, do: respond, match: {query: {token: FAKEfault}}, optional: true}]
          tasks: [{http: {service: app, method: POST, path: "/{{ plain }}/{{ own }}", bearer: "{{ own }}"}}]
          invariants: [{name: "Once with {{ own }}", file: {service: app, path: runs}, expect: {size: 1}}]
        """,
    )
    given, env = ("-e", "own=FAKEown", "--secret", "OTHER"), {"OTHER": "FAKEother"}

    explored = project.cyberlab("explore", "explored.yaml", "-x", "--jobs=1", "-e", "plain=x", *given, env=env)
    (violation,) = project.folder.glob("artifacts/violations/*.yaml")
    refused, replayed = project.cyberlab("run", violation), project.cyberlab("run", violation, *given, env=env)

    assert (explored.code, refused.code, replayed.code) == (1, 2, 1), explored.out + replayed.out
    assert "Add -e own=VALUE --secret OTHER" in refused.out
    assert leaks(project, explored, refused, replayed) == []


def test_a_lab_that_is_held_open_shows_none_either(project):
    lab = project.write("held.yaml", '{extends: lab.yaml, up: {message: "{{ password.first }}"}}')

    held = project.cyberlab("up", lab, "-e", "password=FAKEheld")

    assert (held.code, 'no `first` in "[credential:1]"' in held.out) == (2, True), held.out


def test_a_log_that_was_cut_within_a_credential_keeps_none_of_it(project):
    ran = project.play(
        """
        - lab:
            services:
              loud:
                command: [sh, -c, "yes $TOKEN | head -n 500 | tr -d '\\n'; touch done; sleep 600"]
                env: {TOKEN: "{{ range(2700) | join }}"}
          tasks: [{file: {service: loud, path: done}, expect: {exists: true}, retries: 1000}]
        """
    )

    log = (ran.bundles[0] / "logs/loud.log").read_text()
    assert re.fullmatch(r"\[earlier output was dropped\]\n\d{0,3}(\[credential:1\])+", log), log[:200]


def test_a_mistake_shows_its_line_without_the_credential(project):
    mistakes = [
        "{http: {service: app, bearer: FAKEone, pth: /}}",
        "{http: {service: app, cookies: sid=FAKEtwo}}",
        "{http: {service: app, headers: 'Authorization: Bearer FAKEthree'}}",
        "{http: {service: app, json: {password: 'FAKE four}}}",
    ]
    files = [
        project.write(f"m{n}.yaml", f"- lab: lab.yaml\n  tasks: [{each}]") for n, each in enumerate(mistakes)
    ]

    checked = project.cyberlab("check", *files)
    mistyped = project.cyberlab("check", *files, "--secret", "FAKE_VALUE", env={"TOKEN": "FAKE_VALUE"})

    assert (checked.out.count("2 |   tasks"), mistyped.code) == (len(mistakes), 2), checked.out
    assert leaks(project, checked, mistyped) == []
