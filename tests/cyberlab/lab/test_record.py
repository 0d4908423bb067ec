"""Generated traffic meets generated faults, and the trace must say what the services themselves logged."""

import json
import random
from collections import defaultdict
from itertools import count

import pytest

from cyberlab.model.faults import FAULTS
from tests.cyberlab.lab.plays import write

pytestmark = pytest.mark.slow

LINK = "caller->callee"

# Each fault, and how often the callee must get a request that meets it.
AFTER_DELIVERY = [
    ({"do": "drop_response"}, 1),
    ({"do": "respond_after", "body": "made up"}, 1),
    ({"do": "delay", "seconds": 0.01}, 1),
    ({"do": "duplicate"}, 2),
    ({"do": "duplicate", "reply": "second"}, 2),
    ({"do": "duplicate", "copy": "late"}, 2),
]
HARMLESS = [
    *AFTER_DELIVERY,
    ({"do": "drop_request"}, 0),
    ({"do": "late"}, 1),
    ({"do": "respond", "status": 429}, 0),
    ({"do": "replay_response"}, 0),
]
KILLS = [({"do": do}, int(do.endswith("after"))) for do in FAULTS if do.startswith("kill")]


def batch_of(rng, numbers):
    """Requests that are sent at once. Only the last may end the connection."""
    then = rng.choice(["keep", "keep", "keep", "close", "half-close", "leave"])
    batch = [
        {
            "path": f"/{next(numbers)}",
            "body": "x" * rng.choice([0, 1, 30]),
            "chunked": rng.random() < 0.3,
            "then": then,
            "status": rng.choice([200, 201, 409, 500]),
            "reply": rng.choice(["length", "chunks"]),
            "slow": rng.random() < 0.4,
        }
        for _ in range(1 if then == "leave" else rng.choice([1, 1, 2, 3]))
    ]
    if rng.random() < 0.5:
        batch[-1]["reply"] = rng.choice(["last", "unframed", "cut", "none", *["stream"] * (then == "keep")])
    return batch


def script_of(seed):
    rng, numbers = random.Random(seed), count(seed * 100)
    is_deadly, one_at_a_time = seed % 3 == 0, rng.random() < 0.4
    callers = [
        [batch_of(rng, numbers) for _ in range(rng.randint(3, 6))]
        for _ in range(1 if is_deadly else rng.randint(2, 4))
    ]
    faults = {}
    for request in (each for batches in callers for batch in batches for each in batch):
        fault, deliveries = rng.choice(AFTER_DELIVERY if request["then"] == "leave" else HARMLESS)
        is_stuck = one_at_a_time and request["reply"] == "stream" and deliveries == 2
        is_left_over = is_deadly and ("late" in fault.values() or request["then"] == "leave")
        if rng.random() < 0.5 and not (is_stuck or is_left_over):
            faults[request["path"]] = fault, deliveries
    if is_deadly:  # last of all, since a process that dies in the midst of other work cannot log it
        for batch in callers[0]:
            batch[-1]["then"] = batch[-1]["then"].replace("leave", "close")
        callers[0].append([last := batch_of(rng, numbers)[-1] | {"then": "close"}])
        faults[last["path"]] = KILLS[seed // 3 % len(KILLS)]
    return {"one_at_a_time": one_at_a_time, "callers": callers, "faults": faults}


def play_of(seed, script, folder):
    env = {"PORT": "{{ port }}", "FOLDER": str(folder)}
    services = {
        "callee": {"python": "scripted:callee", "env": env, "ready": "tcp"},
        "caller": {
            "python": "scripted:caller",
            "env": env | {"CALLEE": "{{ link('callee') }}"},
            "ready": "tcp",
        },
    }
    faults = [
        {"fault": {"link": LINK, "match": {"path": path}, "optional": True, **fault}}
        for path, (fault, _) in script["faults"].items()
    ]
    run = {
        "http": {"service": "caller", "method": "POST", "timeout": 60},
        "expect": {"that": "response.status == 204 or exchanges('" + LINK + "')[-1].fault is search('caller')"},
    }
    invariants = [{"assert": {"that": f"exchanges('{LINK}') != []"}}]
    return {"name": str(seed), "lab": {"services": services}, "tasks": [*faults, run], "invariants": invariants}


def logged(folder):
    seen = defaultdict(lambda: {"sent": [], "received": [], "answered": [], "got": []})
    for what, path, value in map(json.loads, (folder / "log").read_text().splitlines()):
        if what != "left":
            seen[path][what].append(value)
    return {path: each | {"answered": each["answered"][:1]} for path, each in seen.items()}


def traced(exchange):
    def summary(reply):
        return [[reply["status"], reply["text"], reply.get("complete", True)]] if reply else []

    sent, got = [exchange["request"]["text"]], exchange["caller_got"]
    return {
        "sent": sent,
        "received": sent * exchange["deliveries"],
        "answered": summary(exchange["reply"]),
        "got": summary(exchange["reply"] if got == "reply" else got),
    }


SOAK = [pytest.param(range(first, first + 200), marks=pytest.mark.soak) for first in (100, 300, 500)]


@pytest.mark.parametrize("seeds", [range(18), *SOAK], ids=str)
def test_the_trace_says_what_the_services_logged(project, seeds):
    scripts = {seed: script_of(seed) for seed in seeds}
    folders = {seed: project.write(f"{seed}/script", json.dumps(scripts[seed])).parent for seed in seeds}

    ran = project.cyberlab(
        "run", write(project, *(play_of(n, scripts[n], folders[n]) for n in seeds)), "--quiet"
    )

    assert (ran.code, len(ran.bundles)) == (0, len(seeds)), ran.out
    fired = set()
    for bundle in ran.bundles:
        seed = int(json.loads((bundle / "manifest.json").read_bytes())["play"])
        events = json.loads((bundle / "trace.json").read_bytes())["events"]
        exchanges = [each for each in events if each["type"] == "exchange" and each["link"] == LINK]
        assert {each["path"]: traced(each) for each in exchanges} == logged(folders[seed]), seed
        assert len(exchanges) == len({each["path"] for each in exchanges}), seed
        for exchange in (each for each in exchanges if each["fault"]):
            fault, deliveries = scripts[seed]["faults"][exchange["path"]]
            assert (exchange["fault"], exchange["deliveries"]) == (fault["do"], deliveries), seed
            fired.add(fault["do"])
    assert fired == {fault["do"] for fault, _ in HARMLESS + KILLS}
