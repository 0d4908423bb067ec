"""Plays in which a stock client talks to one real server, `db`, over a link."""

import json
import sys
from pathlib import Path

LINK = "client->db"
URL = "{{ links['client->db'] }}"
HERE = Path(__file__).parent


def client(name, *arguments, url=URL, prints=None, script="clients.py"):
    task = {"command": [sys.executable, str(HERE / script), name, url, *arguments]}
    return task | ({} if prints is None else {"expect": {"stdout": prints}})


def fault(do, operation, **more):
    return {"fault": {"link": LINK, "do": do, "match": {"operation": operation}, **more}}


def write(project, lab, tasks, **more):
    return project.write("play.yaml", json.dumps([{"lab": lab, "tasks": tasks, **more}], indent=1)).name


def exchanges(ran):
    return [each for each in ran.read("trace.json")["events"] if each["type"] == "exchange"]


def passes(project, lab, *tasks):
    """Return each exchange's operation and result."""
    ran = project.cyberlab("run", write(project, lab, tasks))
    assert ran.code == 0, ran.out
    assert not [each for each in ran.read("trace.json")["events"] if each["type"] == "unread"]
    replies = ((each["operation"], each["reply"] or {}) for each in exchanges(ran))
    return [(operation, reply.get("result") or reply.get("status")) for operation, reply in replies]
