"""What containers share under Compose they share in the lab, and nothing else lasts or crosses unseen."""

import pytest

pytestmark = [pytest.mark.docker, pytest.mark.slow]

STACK = """
x-idle: &idle {image: "${IMAGE}", user: root, command: sleep 600, init: true}
services:
  a: {<<: *idle, volumes: ["./one.txt:/one.txt", "./app:/app"]}
  b: {<<: *idle, volumes: ["./one.txt:/etc/one.txt", "./app/data:/data"]}
"""


def test_bound_files_and_inner_folders_are_shared_and_each_run_starts_afresh(team):
    team.write("compose.yaml", STACK)
    one = team.write("one.txt", "first\n")
    team.write("app/data/.keep", "")
    play = """
    - lab: {compose: compose.yaml}
      tasks:
        - command: {service: a, argv: [sh, -c, "echo mark | tee -a /one.txt /app/data/f /etc/hosts"]}
        - {command: {service: b, argv: [cat, /etc/one.txt, /data/f]}, expect: {stdout: "first\\nmark\\nmark"}}
        - {command: {service: a, argv: [grep, -c, mark, /etc/hosts]}, expect: {stdout: "1"}}
    """
    by_address = """
        - {command: {service: b, argv: [getent, hosts, b]}, register: own}
        - command:
            service: a
            argv: [timeout, "1", bash, -c, "true </dev/tcp/{{ own.stdout.split()[0] }}/80"]
          expect: {rc: 124}
    """

    ran = team.play(play + play + by_address, "--jobs", 1)

    assert (ran.code, "1 passed, 1 inconclusive" in ran.out, "FAILED" in ran.out) == (3, True, False), ran.out
    assert "only a name leads to another service" in " ".join(ran.out.split())
    assert one.read_text() == "first\n"


@pytest.mark.parametrize(
    ("a", "said"),
    [
        ('tmpfs: [/run], volumes: ["./one.txt:/run/x"]', "the tmpfs /run would hide it"),
        ('volumes: ["./app:/app:ro", "./one.txt:/app/x"]', "it lies within /app, which is read-only"),
        ('volumes: ["./app:/app", "./one.txt:/app/x"]', "it lies within /app, where b would get it too"),
    ],
)
def test_a_file_that_would_not_be_where_compose_has_it_is_refused(team, a, said):
    team.write("one.txt", "")
    services = f'a: {{image: "${{IMAGE}}", {a}}}, b: {{image: "${{IMAGE}}", volumes: ["./app:/app"]}}'
    team.write("compose.yaml", f"services: {{{services}}}")

    ran = team.play("- {lab: {compose: compose.yaml}, tasks: [assert: {that: true}]}")

    assert (ran.code, said in " ".join(ran.out.split())) == (3, True), ran.out
