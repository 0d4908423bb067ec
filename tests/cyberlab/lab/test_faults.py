import pytest

from cyberlab.model.faults import FAULTS
from tests.cyberlab.lab.plays import LINK, call, running, seen, write

pytestmark = pytest.mark.slow

FAULTED, RELEASE = "/faulted", {"fault": {"release": "it"}}
RELAY_DIED = call(FAULTED, error="connection closed")
TOOK_A_WHILE = {"assert": {"that": f"exchanges('{LINK}')[1].ended - exchanges('{LINK}')[1].at >= 0.199"}}

# After one request that passes: the fault, and what the caller and the callee themselves must then report.
CASES = [
    ({"do": "drop_request"}, [call(FAULTED, got="nothing"), seen("/add"), call(got=2)]),
    ({"do": "drop_response"}, [call(FAULTED, got="nothing"), seen("/add", FAULTED)]),
    (
        {"do": "refuse"},
        [call(FAULTED, got="nothing"), {"fault": {"wait": "it"}}, call(got=2), seen("/add", "/add")],
    ),
    ({"do": "cut_response"}, [call(FAULTED, got="nothing"), seen("/add", FAULTED)]),
    (
        {"do": "timeout", "seconds": 0.2},
        [
            {"parallel": [call(FAULTED, got=2), {"block": [{"fault": {"wait": "it"}}, seen("/add", FAULTED)]}]},
            TOOK_A_WHILE,
        ],
    ),
    (
        {"do": "reorder", "after": {"link": LINK, "match": {"path": "/add"}}},
        [{"parallel": [call(FAULTED, got=3), {"block": [{"fault": {"wait": "it"}}, call(got=2)]}]}],
    ),
    ({"do": "late"}, [call(FAULTED, got="nothing"), call(got=2), RELEASE, seen("/add", "/add", FAULTED)]),
    (
        {"do": "late", "before": {"link": LINK, "match": {"path": "/add"}, "nth": 2}},
        [call(FAULTED, got="nothing"), call(got=2), call(got=4), seen("/add", "/add", FAULTED, "/add")],
    ),
    ({"do": "duplicate"}, [call(FAULTED, got=2), seen("/add", FAULTED, FAULTED)]),
    ({"do": "duplicate", "reply": "second"}, [call(FAULTED, got=3), seen("/add", FAULTED, FAULTED)]),
    (
        {"do": "duplicate", "copy": "late"},
        [call(FAULTED, got=2), call(got=3), RELEASE, seen("/add", FAULTED, "/add", FAULTED)],
    ),
    ({"do": "respond"}, [call(FAULTED, got="status 503"), seen("/add")]),
    ({"do": "respond", "status": 200, "json": {"count": 41}}, [call(FAULTED, got=41), seen("/add")]),
    ({"do": "respond_after", "status": 429}, [call(FAULTED, got="status 429"), seen("/add", FAULTED)]),
    ({"do": "replay_response"}, [call(FAULTED, got=1), seen("/add")]),
    ({"do": "delay", "seconds": 0.2}, [call(FAULTED, got=2), TOOK_A_WHILE]),
    (
        {"do": "hold"},
        [{"parallel": [call(FAULTED, got=3), {"block": [{"fault": {"wait": "it"}}, call(got=2), RELEASE]}]}],
    ),
    ({"do": "kill_caller_before"}, [RELAY_DIED, running("relay", False), running("counter"), seen("/add")]),
    ({"do": "kill_caller_after"}, [RELAY_DIED, running("relay", False), seen("/add", FAULTED)]),
    ({"do": "kill_callee_before"}, [call(FAULTED, got="nothing"), running("counter", False), seen("/add")]),
    (
        {"do": "kill_callee_after"},
        [call(FAULTED, got="nothing"), running("counter", False), seen("/add", FAULTED)],
    ),
    (
        {"do": "drop_request", "match": {"path": "/f*"}, "nth": 2, "times": 2},
        [call(FAULTED, got=2), call(got=3), *[call(FAULTED, got=got) for got in ("nothing", "nothing", 4)]],
    ),
    (
        {"do": "drop_response", "link": "client->counter"},
        [call(FAULTED, "counter", error="connection closed"), seen("/add", FAULTED)],
    ),
]


def test_each_fault_does_to_both_ends_what_it_says(project, connection):
    assert {fault["do"] for fault, _ in CASES} == FAULTS.keys() - {"crash", "power_loss"}  # see ../disk
    plays = [
        {"name": str(fault), "tasks": [call(got=1), {"fault": {"link": LINK, "id": "it", **fault}}, *then]}
        for fault, then in CASES
    ]

    ran = project.cyberlab("run", write(project, *plays), "-c", connection, "--quiet")

    assert (ran.code, len(ran.bundles)) == (0, len(CASES)), ran.out


def test_a_late_request_for_a_callee_that_is_busy_with_the_overtaken_one_does_not_deadlock(project):
    lab = {"extends": "counting.yaml", "services": {"relay": {"env": {"ONE_AT_A_TIME": "yes"}}}}
    fault = {"link": "client->relay", "do": "late", "before": {"link": LINK, "timeout": 0.5}}
    play = {"lab": lab, "faults": [fault], "tasks": [call(FAULTED), call(got=1)]}

    ran = project.cyberlab("run", write(project, play | {"invariants": [seen("/add", FAULTED)]}), timeout=25)

    assert ran.code == 0, ran.out
