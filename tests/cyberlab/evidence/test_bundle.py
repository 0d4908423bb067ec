"""Whatever a service sends, the play leaves a bundle that verifies."""

import json
import os
import subprocess
import textwrap

import pytest

from tests.support import BIN

pytestmark = pytest.mark.slow

SERVICE = r"""
    import http.server, os, sys

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            name = self.path[1:]
            body = b"[" * int(name) + b"]" * int(name) if name.isdigit() else {
                "binary": lambda: bytes(range(256)),
                "long": lambda: b"x" * 100_000,
                "surrogate": lambda: b'"\\ud800"',
                "huge": lambda: b"1" + b" " * (64 << 20),
                "secret": lambda: b"x" * 1970 + os.environ["TOKEN"].encode(),
            }[name]()
            self.send_response(200)
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

    http.server.HTTPServer(("127.0.0.1", int(sys.argv[1])), Handler).serve_forever()
"""
PLAY = """
    - lab:
        secrets: [token]
        services:
          odd:
            command: [python3, "{{ lab_dir }}/odd.py", "{{ port }}"]
            env: {TOKEN: "{{ secrets.token }}"}
            ready: tcp
        evidence: {%s}
      tasks:
        - http: {service: odd, path: "/{{ item }}"}
          loop: "{{ ['binary', 'long', 'surrogate', 'secret'] + range(950, 1000) | list }}"
          expect: {status: 200}
"""


def test_odd_and_deeply_nested_replies(project):
    project.write("odd.py", SERVICE)
    ran = project.play(PLAY % "")

    assert ran.code == 0, ran.out
    assert project.cyberlab("verify", "artifacts").code == 0
    assert "x[secret:token]" in (ran.bundles[0] / "report.html").read_text(), "it is masked before it is cut"


def test_evidence_that_is_too_large_to_check_proves_nothing_either_way(project):
    project.write("odd.py", SERVICE)
    ran = project.play(PLAY % "huge.json: {http: {service: odd, path: /huge}}", "--quiet")

    assert (ran.code, "huge.json could not be checked: it is over the limit of 64 MiB" in ran.out) == (3, True)
    assert project.cyberlab("verify", "artifacts").code == 0


def test_a_label_that_was_never_set_costs_no_evidence(project):
    project.write("odd.py", SERVICE)
    declared = """
        manifest: {ticket: "{{ later }}", mode: dry}
        caveats: {mode: Nothing was real., other: "{{ 'Never said.' if false else '' }}"}
      tasks:
        - assert: {that: false}
        - set_fact: {later: 1}"""
    ran = project.play(
        (PLAY % "kept.json: {http: {service: odd, path: /2}}").replace("\n      tasks:", declared)
    )

    manifest = ran.read("manifest.json")
    assert (ran.code, ran.read("kept.json"), manifest["mode"]) == (1, [[]], "dry")
    assert manifest["caveats"] == ["Nothing was real."]
    assert "Nothing was real." in (ran.bundles[0] / "report.html").read_text()


def test_a_terminal_that_has_gone_costs_no_evidence(project):
    project.write("play.yaml", "[{lab: {services: {}}, tasks: [{assert: {that: true}}]}]")
    ours, theirs = os.openpty()
    os.close(ours)
    done = subprocess.run(
        [BIN / "cyberlab", "run", "play.yaml"], cwd=project.folder, env=project.env, stdout=theirs
    )
    os.close(theirs)

    assert (done.returncode, len(project.bundles())) == (0, 1)


def test_a_hidden_value_that_is_a_number_or_the_runs_id_costs_no_bundle(project):
    ran = project.play("""
        - lab: {services: {}}
          tasks:
            - {set_fact: {pin: "{{ (3 ** 20) | string }}", id: "{{ run_uuid }}"}, no_log: true}
            - {assert: {that: true}, observed: {pin: "{{ pin | int }}"}}
        """)

    assert (ran.code, ran.read("trace.json")["events"][-1]["observed"]) == (0, {"pin": "[secret:pin]"})


def test_evidence_is_judged_by_what_the_play_declares(project):
    project.write("odd.py", SERVICE)
    opening = PLAY[: PLAY.index("      tasks:")] + "      tasks: [{assert: {that: true}}]\n"
    cases = {
        ("binary", "[]"): ("failed", "kept.json is broken: it is not JSON"),
        ("binary", "[kept.json]"): ("passed", ""),
        ("2", "[kept.json]"): ("inconclusive", "which is intact"),
        ("secret", "[]"): ("inconclusive", "it holds the secret `token`"),
    }
    plays = [
        opening % f"kept.json: {{http: {{service: odd, path: /{path}}}}}" + f"      breaks: {breaks}"
        for path, breaks in cases
    ]

    ran = project.play("".join(plays))

    manifests = [json.loads((bundle / "manifest.json").read_bytes()) for bundle in ran.bundles]
    manifests.sort(key=lambda manifest: manifest["started_at"])
    for manifest, (verdict, words) in zip(manifests, cases.values(), strict=True):
        assert (manifest["verdict"], words in "".join(manifest["reasons"])) == (verdict, True), ran.out
    assert project.cyberlab("verify", "artifacts").code == 0


SABOTAGE = {
    "does not match the checksums made inside it": """
        from cyberlab.lab.connections.local import Local

        async def fetch(self, folder, destination, whole=Local.fetch):
            await whole(self, folder, destination)
            (destination / "logs/extra.log").write_text("")

        Local.fetch = fetch
    """,
    "a bug in the runner": """
        from cyberlab.runner.modules import RUN

        RUN["assert"] = None
    """,
}


@pytest.mark.parametrize("words", SABOTAGE)
def test_trouble_in_the_runner_itself_leaves_an_inconclusive_bundle(project, words):
    project.write("play.yaml", "[{lab: {services: {}}, tasks: [{assert: {that: true}}]}]")
    program = f"{textwrap.dedent(SABOTAGE[words])}\nfrom cyberlab.cli import main\nmain(['run', 'play.yaml'])"

    done = subprocess.run(
        [BIN / "python", "-c", program], cwd=project.folder, env=project.env, capture_output=True
    )

    assert (done.returncode, words.encode() in done.stdout, len(project.bundles())) == (3, True, 1), done
