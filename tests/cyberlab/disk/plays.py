"""Plays on watched services, written as data."""

import json
import shutil
import textwrap
from pathlib import Path


def write(project, *plays):
    shutil.copytree(Path(__file__).parent / "services", project.folder, dirs_exist_ok=True)
    return project.write("play.yaml", json.dumps(plays, indent=1)).name


def run(project, plays, *options):
    """Run plays by name, and return each one's manifest, with the events of its trace."""
    named = ({"name": name, **play} for name, play in plays.items())
    ran, results = project.cyberlab("run", write(project, *named), *options), {}
    for bundle in ran.bundles:
        manifest = json.loads((bundle / "manifest.json").read_bytes())
        events = json.loads((bundle / "trace.json").read_bytes())["events"]
        results[manifest["play"]] = manifest | {"events": events, "bundle": bundle, "out": ran.out}
    assert results.keys() == plays.keys(), ran.out
    return results


def verdicts(results):
    return {name: result["verdict"] for name, result in results.items()}


def lost(result):
    return [line for event in result["events"] if event["type"] == "power_loss" for line in event["lost"]]


def trouble(result):
    """Why it did not pass."""
    return "\n".join([*result["reasons"], *(each.get("detail") or "" for each in result["events"])])


def service(state, name="store", **more):
    return {"service": {"name": name, "state": state}, **more}


def holds(path, text):
    """With `None`, the file must be missing."""
    expected = {"exists": False} if text is None else {"text": text}
    return {"file": {"service": "store", "path": path}, "expect": expected}


def script(code, **files):
    """The entry of a service that runs some Python, and is then ready."""
    opening = "import ctypes, mmap, os, socket, sys, time\nfrom pathlib import Path\n"
    ending = "\nserver = socket.create_server(('127.0.0.1', {{ port }}))\ntime.sleep(600)"
    command = ["python", "-S", "-c", opening + textwrap.dedent(code) + ending]
    return {"command": command, "files": files, "ready": "tcp", "watch_disk": True}
