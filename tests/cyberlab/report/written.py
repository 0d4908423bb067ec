"""Written histories and manifests, for reports to be drawn from."""

import io
import json
from datetime import UTC, datetime

from cyberlab.evidence.manifest import Manifest
from cyberlab.model.evidence import EvidenceFile
from cyberlab.model.verdict import Verdict
from cyberlab.report import run_page

NOW = datetime(2027, 1, 2, tzinfo=UTC)


def manifest(verdict=Verdict.PASSED, checks=(), reasons=(), evidence=None):
    described = ("LAB-x", "x", "lab", "A play", "playbook/play.yaml", verdict, list(reasons), NOW, NOW, {})
    return Manifest(1, *described, evidence or {}, list(checks))


def exchange(number, at, ended, link="client->a", **more):
    known = {"type": "exchange", "phase": "tasks", "number": number, "at": at, "ended": ended, "link": link}
    answered = {"status": 200, "reply": {"status": 200}, "caller_got": "reply", "deliveries": 1}
    return known | {"operation": f"GET /{number}", "query": {}, "request": {}} | answered | more


def event(kind, at, **more):
    return {"type": kind, "phase": "tasks", "at": at} | more


def trace(events, **more):
    return json.dumps({"events": events, **more}).encode()


def report(events=(), checks=(), ledger=None, **more):
    evidence = {"ledger.json": EvidenceFile("chain", "key")} if ledger else {}
    source_tree = {"origin": "git", "commit": "abc", "git_dirty": False}
    described = manifest(checks=checks, evidence=evidence)
    return run_page.render(
        described, trace(list(events), **more), source_tree, lambda name: io.BytesIO(ledger), "key-id"
    ).decode()
