import re
import signal

import pytest
import requests

from tests.held import held
from tests.support import eventually

pytestmark = pytest.mark.slow

LAB = """
vars: {greeting: hello}
services:
  web:
    command: [python3, -m, http.server, --bind, 127.0.0.1, "{{ port }}"]
    ready: tcp
"""
PLAYS = """
- {name: First, lab: lab.yaml, tasks: [assert: {that: greeting == "hi"}]}
- {name: Second, lab: lab.yaml, tasks: [assert: {that: greeting == "hello"}]}
"""


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGKILL])
def test_secrets_are_private_and_go_with_the_lab(tmp_path, ending):
    with held(tmp_path, "identity") as lab:
        folder = lab.operator_file.parent
        assert {file.stat().st_mode & 0o777 for file in folder.iterdir()} == {0o600}
        assert lab.settings["API_TOKEN"] not in lab.out
        assert lab.settings["APPROVAL_SECRET"] not in (folder / "agent.env").read_text()
        lab.process.send_signal(ending)
        assert lab.process.wait(30) == (0 if ending == signal.SIGINT else -ending)
        eventually(lambda: not folder.parents[2].exists(), "the lab's state to go")


def test_a_lab_file_takes_variables_and_an_overlay(tmp_path):
    (tmp_path / "lab.yaml").write_text(LAB)
    (tmp_path / "over.yaml").write_text("services: {web: {files: {index.html: '{{ greeting }}, overlaid'}}}")
    options = ["-e", "greeting=hi", "--overlay", tmp_path / "over.yaml"]
    with held(tmp_path, tmp_path / "lab.yaml", *options) as lab, requests.Session() as session:
        session.trust_env = False
        assert session.get(re.search(r"^web  (\S+)$", lab.out, re.M)[1], timeout=30).text == "hi, overlaid"


def test_the_chosen_play_runs_and_a_failed_one_stays_open(tmp_path):
    (tmp_path / "lab.yaml").write_text(LAB)
    (tmp_path / "plays.yaml").write_text(PLAYS)
    with held(tmp_path, tmp_path / "plays.yaml", "--play", "2", "-e", "greeting=hi") as lab:
        assert ("Second" in lab.out, "First" in lab.out, "FAILED" in lab.out) == (True, False, True)
        lab.process.send_signal(signal.SIGINT)
        assert lab.process.wait(30) == 1


def test_a_service_that_exits_is_reported(tmp_path):
    waits = "command: [sh, -c, 'until [ -e {{ lab_dir }}/go ]; do sleep 0.05; done; exit 7']"
    (tmp_path / "lab.yaml").write_text(f"services:\n  brief:\n    {waits}")
    with held(tmp_path, tmp_path / "lab.yaml") as lab:
        (tmp_path / "go").touch()
        assert lab.process.stdout.readline() == "brief exited with 7\n"


@pytest.mark.parametrize(
    ("text", "arguments", "code", "message"),
    [
        ("", ["identty"], 2, "identity"),
        (PLAYS, ["given.yaml", "--play", "3"], 2, "has no play 3; its last is 2"),
        ("servces: {}", ["given.yaml"], 2, "services"),
        (
            "services: {web: {command: [sh, -c, 'echo no luck; exit 1'], ready: tcp}}",
            ["given.yaml"],
            3,
            "no luck",
        ),
        (LAB + "setup: [{assert: {that: 1 == 2}}]", ["given.yaml"], 3, "1 == 2"),
        (LAB + "up: {files: {../escaped: text}}", ["given.yaml"], 2, "../escaped"),
        (LAB + "up: {message: '{{ services.web.uri }}'}", ["given.yaml"], 2, "Did you mean `url`?"),
    ],
    ids=["unknown name", "unknown play", "misspelt key", "dead service", "failed setup", "path", "bad message"],
)
def test_a_lab_that_cannot_be_held_says_why_and_leaves_nothing(
    project, tmp_path, text, arguments, code, message
):
    project.write("lab.yaml", LAB)
    project.write("given.yaml", text)
    (private := tmp_path / "private").mkdir()
    ran = project.cyberlab("up", *arguments, env={"TMPDIR": str(private)}, timeout=60)

    assert (ran.code, message in ran.out) == (code, True), ran.out
    assert "is up" not in ran.out
    assert "Traceback" not in ran.out
    assert list(private.iterdir()) == []
