"""A program that is not ours, put into the lab's image by a `dockerfile`."""

import pytest

from tests.cyberlab.explore.summaries import assert_covered_and_clean, explore
from tests.cyberlab.lab import plays

pytestmark = [pytest.mark.slow, pytest.mark.docker]

DOCKERFILE = """
FROM cyberguard/lab:local
USER root
RUN apt-get update && apt-get install -y --no-install-recommends nginx
"""

LAB = """
dockerfile: image/Dockerfile
services:
  counter:
    python: counting:counter
    env: {PORT: "{{ port }}"}
    ready: tcp
  nginx:
    command: [nginx, -p, "{{ data_dir }}", -c, nginx.conf, -e, stderr]
    ready: tcp
    files:
      nginx.conf: |
        daemon off;
        pid nginx.pid;
        events {}
        http {
          access_log off;
          {% for kind in ["client_body", "proxy", "fastcgi", "uwsgi", "scgi"] %}
          {{ kind }}_temp_path {{ kind }};
          {% endfor %}
          upstream counter {
            server {{ link('counter') | replace("http://", "") }} max_fails=0;
            server {{ link('counter') | replace("http://", "") }} max_fails=0;
          }
          server {
            listen 127.0.0.1:{{ port }};
            location / {
              proxy_pass http://counter;
              proxy_next_upstream error http_503 non_idempotent;
            }
          }
        }
"""


def test_exploration_finds_that_nginx_repeats_a_write(project):
    project.write("image/Dockerfile", DOCKERFILE)
    lab = project.write("nginx.yaml", LAB)
    once = {"file": {"service": "counter", "path": "seen"}, "expect": {"that": "response.text.count('/') <= 1"}}
    play = {
        "lab": "nginx.yaml",
        "tasks": [plays.call(service="nginx", json={"count": 1})],
        "invariants": [once],
        "explore": {
            "links": ["nginx->counter"],
            "faults": ["drop_request", "drop_response", "respond_after", "kill_caller_after"],
            "retry_wait": 0,
        },
    }
    playbook = plays.write(project, play)

    ran, summary = explore(project, playbook, "-c", "docker", timeout=900)

    assert (ran.code, summary.covered) == (1, True), ran.out
    assert {cell.fault for cell in summary.cells if cell.violations} == {"drop_response", "respond_after"}

    lab.write_text(LAB.replace(" non_idempotent", ""))
    assert project.cyberlab("run", "artifacts/violations", "-c", "docker").code == 0
    assert_covered_and_clean(*explore(project, playbook, "-c", "docker"))
