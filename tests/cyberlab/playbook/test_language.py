"""What playbooks mean, seen from outside: the exit code, the output and the bundle."""

import subprocess
import sys
import textwrap

import pytest

pytestmark = pytest.mark.slow

ECHO = """
import json, os, sys
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

GREETING = os.environ.get("GREETING")


class Echo(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    count = 0

    def do_GET(self):
        Echo.count += self.path == "/count"
        body = self.rfile.read(int(self.headers["Content-Length"] or 0)).decode()
        seen = {"path": self.path, "headers": dict(self.headers), "body": body, "items": [1, 2]}
        reply = json.dumps(seen | {"count": Echo.count, "greeting": GREETING}).encode()
        print("token", os.environ["TOKEN"])
        self.wfile.write(b"HTTP/1.1 200 OK\\r\\nContent-Length: %d\\r\\n\\r\\n%b" % (len(reply), reply))

    do_POST = do_GET


def main():
    ThreadingHTTPServer(("127.0.0.1", int(sys.argv[1])), Echo).serve_forever()
"""
LAB = """
secrets: [token]
vars: {greeting: hello}
services:
  echo:
    python: echo:main
    args: ["{{ port }}"]
    env: {TOKEN: "{{ secrets.token }}", GREETING: "{{ greeting }}"}
    ready: tcp
"""


@pytest.fixture
def run(project):
    project.write("echo.py", ECHO)
    project.write("lab.yaml", LAB)

    def run(play, *options):
        return project.play("- lab: lab.yaml\n" + textwrap.indent(textwrap.dedent(play), "  "), *options)

    return run


def results(ran):
    return [(check["name"], check["result"]) for check in ran.read("manifest.json")["checks"]]


def test_the_language_on_each_connection(run, connection):
    ran = run(
        """
        vars:
          later: "{{ base + 1 }}"
          base: 1
          greeting: from the play
        tasks:
          - name: Variables reach the lab file, and a module reads them as it is imported
            http: {service: echo}
            register: first
            expect: {json: {greeting: from the play}, that: "later == 2 and first.json.items == [1, 2]"}
          - name: Text stays as it was typed
            http: {service: echo, path: /a b/é, query: {v: 1.10, zip: 007, in: NO, day: 2030-01-02, no: null}}
            expect: {json: {path: "/a%20b/%C3%A9?v=1.10&zip=007&in=NO&day=2030-01-02"}}
          - name: A whole template keeps its type
            http: {service: echo, method: post, json: {n: "{{later}}", s: "n={{ later }}", "k{{ base }}": yes}}
            expect: {that: 'response.json.body | from_json == {"n": 2, "s": "n=2", "k1": true}'}
          - name: What a service sent is never a template
            http: {service: echo, method: POST, body: "{{ '{{ secrets.token }}' }}"}
            register: sly
          - http: {service: echo, method: POST, body: "{{ sly.json.body }}"}
            expect: {that: response.json.body | length == 19}
          - http: {service: echo, path: /count}
            register: counted
            until: counted.json.count == 3
            delay: 0
          - http: {service: echo, path: /count}
            retries: 2
            expect: {json: {count: 6}}
          - set_fact: {squares: "{{ squares | default([]) + [item * item] }}"}
            loop: [1, 2, 3]
            when: item != 2
            register: looped
          - parallel:
              - {http: {service: echo, path: "/{{ item }}"}, loop: [a, b], register: both}
              - block: [{set_fact: {inner: survives}}]
          - command: {argv: [python3, -c, "print(input()[::-1])"], stdin: "$(not; a shell)"}
            expect: {rc: 0, stdout: ")llehs a ;ton($"}
          - file: {service: echo, path: sub/note.json, content: '{"a": 1}'}
            expect: {exists: true, json: {a: 1}}
          - file: {service: echo, path: db, content: ""}
          - sql: {service: echo, db: db, query: create table t (a)}
          - sql: {service: echo, db: db, query: "insert into t values (:a); select a from t", params: {a: "';"}}
            expect: {rows: [{a: "';"}], changed: 1}
          - service: {name: echo, state: paused}
          - http: {service: echo, timeout: 0.05}
            expect: {error: timeout}
          - service: {name: echo, state: stopped}
          - http: {service: echo}
            expect: {error: connection refused}
          - service: {name: echo, state: started, env: {GREETING: changed}}
          - http: {service: echo}
            expect: {status: [200, 204], json: {greeting: changed, count: 0}}
          - assert:
              that:
                - squares == [1, 9]
                - looped.results | map(attribute="item") == [1, 2, 3]
                - both.results | map(attribute="json.path") == ["/a", "/b"]
                - inner == "survives"
                - exchanges("client->echo", path="/count", status=200) | length == 6
        """,
        "-c",
        connection,
    )

    assert ran.code == 0, ran.out
    assert len(results(ran)) == 12


def test_a_wrong_expectation_shows_its_line_and_only_what_differs(run):
    ran = run("""
        tasks:
          - name: Wrong
            http: {service: echo}
            expect:
              json:
                path: /
                greeting: goodbye
                count: "0"
                absent: 1
          - assert: {that: true}
        """)

    assert ran.code == 1
    assert (
        textwrap.indent(
            textwrap.dedent("""\
            play.yaml:9
                9 |           greeting: goodbye
                  = json.greeting: expected "goodbye", got "hello"
            play.yaml:10
               10 |           count: "0"
                  = json.count: expected "0", got 0 (the types differ)
            play.yaml:11
               11 |           absent: 1
                  = json.absent: expected 1, got nothing
            """),
            " " * 9,
        )
        in ran.out
    )
    assert ran.read("manifest.json")["verdict"] == "failed"
    assert results(ran) == [("Wrong", "failed")]


def test_each_invariant_is_tried_and_explains_itself(run):
    ran = run("""
        tasks:
          - {http: {service: echo}, register: reply}
        invariants:
          - assert: {that: true and reply.json.items | length > 2}
          - assert: {that: "reply.json.items == [1, 3]"}
          - assert: {that: reply.json.greting == "hello", fail_msg: "no {{ greeting }}"}
          - assert: {that: "reply.json.items | select('odd') != [1]"}
        """)

    assert ran.code == 1
    for words in ("expected > 2, got 2", "[1]: expected 3, got 2", "Did you mean `greeting`?", "= no hello"):
        assert words in ran.out
    assert [result for _, result in results(ran)] == ["failed"] * 4


def test_always_runs_after_a_failure_and_the_failure_stands(run):
    ran = run("""
        tasks:
          - block:
              - {name: Fails, assert: {that: false}}
              - {name: Left out, assert: {that: true}}
            always:
              - {name: Always, assert: {that: true}}
          - {name: Left out too, assert: {that: true}}
        """)

    assert (ran.code, results(ran)) == (1, [("Fails", "failed"), ("Always", "passed")])


INCONCLUSIVE = {
    "no check": ("[{http: {service: echo}}]", "the play made no check"),
    "only a skipped check": ("[{assert: {that: true}, when: false}]", "the play made no check"),
    "a fault that never fires": (
        "[{fault: {link: client->echo, match: {path: /never}, do: drop_request}}, {assert: {that: true}}]",
        "(drop_request on client->echo) never fired",
    ),
    "a link that the lab lacks": ("[{assert: {that: \"exchanges('echo->client') == []\"}}]", "has no link"),
    "a mistyped filter": ("[{assert: {that: \"exchanges('client->echo', metod='GET') == []\"}}]", "`method`?"),
    "a condition that is only text": ("[{assert: {that: \"'1 == 2'\"}}]", "not true or false"),
    "a command that fails": ("[{command: [sh, -c, 'echo oops >&2; exit 7']}]", "sh exited with 7"),
    "a command that hangs": ("[{command: {argv: [sleep, 60], timeout: 0.1}}]", "killed after 0.1 s"),
    "a secret on a command line": ("[{command: [echo, '{{ secrets.token }}']}]", "would be on a command line"),
    "a header with a line break": ('[{http: {service: echo, headers: {A: "b\\r\\nC: d"}}}]', "does not allow"),
    "a path that leaves the lab": (
        "[{file: {service: echo, path: ../../.., state: absent}}]",
        "outside the lab",
    ),
    "an escape from the sandbox": ("[{debug: {msg: '{{ exchanges.__func__.__globals__ }}'}}]", "unsafe"),
}


@pytest.mark.parametrize(("tasks", "words"), INCONCLUSIVE.values(), ids=INCONCLUSIVE)
def test_missing_proof_is_inconclusive(run, tasks, words):
    ran = run(f"tasks: {tasks}")

    assert (ran.code, ran.read("manifest.json")["verdict"]) == (3, "inconclusive")
    assert words in ran.out


def test_a_service_that_will_not_start_shows_the_end_of_its_log(project):
    ran = project.play("""
        - lab:
            services:
              web: {command: [sh, -c, "echo cannot find its config; exit 4"], ready: /health}
          tasks: [{assert: {that: true}}]
        """)

    assert ran.code == 3
    assert "the service web did not start: it exited with 4" in ran.out
    assert "cannot find its config" in ran.out
    assert "cannot find its config" in (ran.bundles[0] / "logs/web.log").read_text()


def test_extra_vars_outrank_the_play_and_tags_choose_tasks(run):
    ran = run(
        """
        vars: {greeting: from the play}
        tasks:
          - {name: Always, http: {service: echo}, expect: {json: {greeting: from outside}}, tags: always}
          - {name: Untagged, assert: {that: false}}
          - tags: [chosen]
            block: [{name: Inherits, assert: {that: n == 2}}]
        """,
        *("-e", "greeting=from outside", "-e", '{"n": 2}', "--tags", "other,chosen"),
    )

    assert (ran.code, results(ran)) == (0, [("Always", "passed"), ("Inherits", "passed")])
    manifest = ran.read("manifest.json")
    assert (manifest["tags"], manifest["extra_vars"]) == (["chosen", "other"], ["greeting", "n"])
    assert "Only the tasks tagged chosen or other ran." in (ran.bundles[0] / "report.html").read_text()


def test_no_secret_reaches_the_output_or_the_bundle(run, tmp_path):
    ran = run(f"""
        tasks:
          - command: {{argv: [tee, {tmp_path}/leak], stdin: "{{{{ secrets.token }}}}"}}
          - {{set_fact: {{minted: "{{{{ run_uuid | sha256 }}}}"}}, no_log: true}}
          - command: {{argv: [tee, -a, {tmp_path}/leak], stdin: " {{{{ minted }}}}"}}
          - debug: {{msg: "{{{{ secrets.token }}}} {{{{ minted }}}}"}}
          - name: With {{{{ secrets.token }}}}
            http: {{service: echo, path: "/{{{{ minted }}}}", bearer: "{{{{ secrets.token }}}}"}}
            expect: {{json: {{headers: "{{{{ 'x' * 570 ~ secrets.token }}}}"}}}}
        """)

    stored = [path.read_text() for path in ran.bundles[0].rglob("*") if path.is_file()]
    assert ran.code == 1
    assert "[secret:token] [secret:minted]" in ran.out
    assert "token [secret:token]" in (ran.bundles[0] / "logs/echo.log").read_text()
    for secret in (tmp_path / "leak").read_text().split():
        assert not any(secret[:12] in text for text in [ran.out, *stored])


def test_a_large_body_reaches_the_check_and_only_its_digest_the_trace(run):
    ran = run("""
        tasks:
          - http: {service: echo, method: POST, body: "{{ 'x' * 70000 }}"}
            expect: {that: response.json.body | length == 70000}
        """)

    (exchange,) = [event for event in ran.read("trace.json")["events"] if event["type"] == "exchange"]
    assert ran.code == 0
    assert exchange["request"].keys() == {"headers", "size", "sha256", "unread"}
    assert exchange["request"]["size"] == 70000


def test_a_service_cannot_steer_the_terminal(run):
    ran = run('tasks: [{debug: {msg: "\\e[2Jgone"}}, {assert: {that: true}}]')

    assert "\\x1b[2Jgone" in ran.out
    assert "\x1b" not in ran.out


def test_no_log_keeps_a_tasks_values_out_of_the_trace_and_the_output(run):
    ran = run("""
        vars: {word: "{{ 'drowssap' | reverse }}-1"}
        tasks:
          - {http: {service: echo, query: {q: "{{ word }}"}, body: "{{ word }}"}, no_log: true}
          - {command: {argv: [sh, -c, "cat >&2; false"], stdin: "{{ word }}"}, no_log: true}
        """)

    stored = [path for path in ran.bundles[0].rglob("*") if path.is_file()]
    assert (ran.code, "hidden by no_log" in ran.out) == (3, True)
    assert not any("password-1" in text for text in [ran.out, *(path.read_text() for path in stored)])


def test_nested_imports_loops_that_wait_and_which_variable_wins(run, project):
    project.write("steps/outer.yaml", "[{import_tasks: deep/inner.yaml, vars: {inner: '{{ item }}!'}}]")
    project.write("steps/deep/inner.yaml", "[{set_fact: {seen: '{{ seen + [inner, greeting, kept] }}'}}]")

    ran = run(
        """
        vars: {seen: [], kept: play}
        tasks:
          - {import_tasks: steps/outer.yaml, loop: [a, b], vars: {greeting: task}}
          - http: {service: echo, path: /count}
            loop: [2, 5]
            register: counted
            until: counted.json.count == item
            delay: 0
          - parallel:
              - {file: {service: echo, path: flag}, expect: {exists: true}, retries: 200}
              - {file: {service: echo, path: flag, content: ""}}
          - assert:
              that:
                - seen == ["a!", "task", "outside", "b!", "task", "outside"]
                - counted.results | map(attribute="json.count") == [2, 5]
        """,
        *("-e", "kept=outside"),
    )

    assert ran.code == 0, ran.out


def test_an_inner_loop_has_its_own_item_and_a_default_name_is_filled_in(run):
    ran = run("""
        vars: {seen: [], namespace: shop}
        tasks:
          - loop: [[a, b], [c]]
            block:
              - {set_fact: {seen: "{{ seen + [own] }}"}, loop: "{{ item }}", vars: {own: "{{ item }}!"}}
          - {http: {service: echo, path: "/{{ namespace }}"}, expect: {that: 'seen == ["a!", "b!", "c!"]'}}
        """)

    assert results(ran) == [("GET echo /shop", "passed")], ran.out


def test_a_full_trace_ends_the_task_that_is_under_way(run, project):
    project.write(
        "play.yaml",
        """
        - lab: lab.yaml
          tasks:
            - parallel:
                - {command: {argv: [sleep, "86400"], timeout: 86400}}
                - {fault: {link: client->echo, do: hold, nth: 3}}
                - {block: [{http: {service: echo, timeout: 86400}, loop: [1, 2, 3]}]}
            - assert: {that: true}
        """,
    )
    limited = "from cyberlab.model import history; history.MAX_EXCHANGES = 2; import cyberlab.__main__"

    ran = subprocess.run(
        [sys.executable, "-c", limited, "run", "play.yaml"],
        cwd=project.folder,
        env=project.env,
        capture_output=True,
        text=True,
        timeout=120,
    )

    assert (ran.returncode, "reached its limit of 2 exchanges" in ran.stdout) == (3, True), ran.stdout


def test_jobs_run_plays_side_by_side_and_the_worst_verdict_decides(project):
    meeting = """
        - lab: {services: {}}
          tasks:
            - command: [sh, -c, 'touch "$0/%s"; until test -e "$0/%s"; do sleep 0.01; done', "{{ lab_dir }}"]
            - assert: {that: %s}
    """

    ran = project.play(meeting % ("a", "b", "false") + meeting % ("b", "a", "1"), "--jobs", 2)

    assert (ran.code, "1 failed" in ran.out, "1 inconclusive" in ran.out) == (1, True, True), ran.out


def test_a_failed_clean_up_is_inconclusive(run):
    ran = run("""
        tasks:
          - assert: {that: true}
          - command: {service: echo, argv: [sh, -c, 'cd ../..; mv "$PWD" "$PWD-moved"']}
        """)

    assert (ran.code, ran.read("manifest.json")["verdict"]) == (3, "inconclusive")
    assert "the clean-up failed" in ran.out


def test_a_paused_service_has_stopped_by_the_time_that_the_task_ends(run, connection):
    ran = run(
        """
        tasks:
          - loop: "{{ range(40) }}"
            block:
              - {http: {service: echo}, expect: {status: 200}}
              - service: {name: echo, state: paused}
              - {http: {service: echo, timeout: 0.01}, expect: {error: timeout}}
              - service: {name: echo, state: started}
        """,
        *("-c", connection, "--quiet"),
    )

    assert ran.code == 0, ran.out
