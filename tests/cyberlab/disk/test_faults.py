"""`crash` and `power_loss`: armed by a play, and tried by exploration."""

import pytest

from tests.cyberlab.disk.plays import holds, lost, run, script, service, trouble, verdicts, write
from tests.cyberlab.explore.summaries import assert_covered_and_clean, explore

pytestmark = pytest.mark.slow

DISK = "store->disk"
NOTHING_IS_LOST = [
    {"http": {"service": "store", "path": "/keys"}, "register": "kept"},
    {
        "name": "Nothing acknowledged is lost",
        "assert": {
            "that": "exchanges('client->store', method='POST', status=200) | selectattr('caller_got')"
            " | map(attribute='path') | map('replace', '/keys/', '') | reject('in', kept.json) == []"
        },
    },
]


def add(key, service="store", **expected):
    return {"http": {"service": service, "method": "POST", "path": f"/keys/{key}"}, "expect": expected}


def play(how, *tasks, **more):
    return {"lab": "store.yaml", "vars": {"how": how}, "tasks": tasks, **more}


def explorable(how):
    tasks = add("a", status=200), add("b", status=200)
    return play(how, *tasks, invariants=NOTHING_IS_LOST, explore={"retry_wait": 0})


def fault(do, link=DISK, operation="**", **more):
    return {"fault": {"id": "it", "link": link, "do": do, "match": {"operation": operation}, **more}}


def test_each_fault_strikes_where_it_is_aimed(project, connection):
    unanswered, struck = add("b", error="connection closed"), {"fault": {"wait": "it"}}
    points = f"exchanges('{DISK}') | map(attribute='operation')"
    relay = (
        "from urllib.request import urlopen; Path('sent').write_text('b'); urlopen('{{ link('far') }}/b', b'')"
    )
    early = {"python": "early:main", "env": {"IS_A_SERVICE": "yes"}}
    far = {"python": "store:main", "args": ["{{ port }}", "replaced"], "ready": "tcp"}
    plays = {
        "the points": play(
            "replaced remove-first",
            add("a", status=200),
            {"assert": {"that": f"{points} == ['sync keys.new', 'rename keys.new to keys', 'sync .']"}},
        ),
        "a crash": play(
            "replaced",
            fault("crash", operation="rename * to keys", nth=2),
            add("a", status=200),
            unanswered,
            struck,
            holds("keys", "a\n"),
            holds("keys.new", "a b\n"),
        ),
        "a power loss at a sync": play(
            "replaced",
            fault("power_loss", operation="sync keys.new"),
            unanswered,
            holds("keys.new", None),
        ),
        "a power loss after a reply": play(
            "replaced no-file-sync",
            fault("power_loss", "client->store"),
            add("a", status=200),
            holds("keys", ""),
        ),
        "a power loss during an import": {
            "lab": {"services": {"store": early | {"autostart": False, "watch_disk": True}}},
            "tasks": [
                fault("power_loss"),
                service("started", expect={"running": False}),
                struck,
                holds("new", None),
            ],
        },
        "a power loss of the caller": {
            "lab": {"services": {"store": script(relay) | {"autostart": False}, "far": far}},
            "tasks": [
                fault("power_loss", "store->far", victim="caller"),
                service("started"),
                struck,
                holds("sent", None),
                {"http": {"service": "far", "path": "/keys"}, "expect": {"json": ["b"]}},
            ],
        },
    }
    results = run(project, plays, "-c", connection)

    assert verdicts(results) == dict.fromkeys(plays, "passed"), results["a crash"]["out"]
    assert lost(results["a power loss at a sync"]) == ["keys.new is gone"]


def test_a_fault_that_cannot_be_as_it_is_written_is_not_passed(project):
    def unwatched(task):
        return play("replaced", task) | {
            "lab": {"extends": "store.yaml", "services": {"store": {"watch_disk": False}}}
        }

    foreign = script("Path('kept').write_text('new'); ctypes.CDLL(None).syscall(0x40000000 + 39)", kept="old")
    plays = {
        "store is not watched; give its entry `watch_disk: true`": unwatched(fault("crash")),
        "the disk of store is not watched;": unwatched(fault("power_loss", "client->store")),
        "the disk of store is not watched": unwatched(service("power_lost")),
        "is written `SERVICE->disk`": play("replaced", fault("crash", "client->store")),
        "only `crash`, and `power_loss` without": play("replaced", fault("drop_request")),
        "without a `victim`": play("replaced", fault("power_loss", victim="caller")),
        "cannot be killed": play("replaced", fault("power_loss", "client->store", victim="caller")),
        "never fired": play("replaced", fault("crash", operation="remove *"), add("a", status=200)),
        "calls on store->disk could not be followed": {
            "lab": {"services": {"store": foreign}},
            "tasks": [fault("crash", optional=True), holds("kept", "new")],
        },
    }

    for reason, result in run(project, plays).items():
        assert result["verdict"] == "inconclusive", result["out"]
        assert reason in trouble(result)


BUGS = {
    "crash": ("replaced remove-first", "crash at store->disk rename keys.new to keys #2"),
    "power_loss": ("sqlite DELETE FULL", "power_loss at client->store POST /keys/a #1"),
}


@pytest.mark.parametrize("kind", BUGS)
def test_exploration_finds_a_bug_that_no_other_fault_shows_and_it_replays_20_times_of_20(project, kind):
    how, shown_by = BUGS[kind]

    ran, summary = explore(project, write(project, explorable(how)))

    assert ran.code == 1, ran.out
    assert {each.schedule[0].split()[0] for each in summary.violations} == {kind}
    violation = next(each for each in summary.violations if each.schedule == [shown_by])
    if kind == "power_loss":
        assert "keys.db-journal is back" in ran.out
        assert "keys.db-journal is back" in (project.folder / "artifacts" / f"{summary.name}.html").read_text()
    file = project.folder / "artifacts" / violation.file
    file.write_text(file.read_text() * 20)
    ran = project.cyberlab("run", file, "-q")
    assert (ran.code, ": 20 failed" in ran.out) == (1, True), ran.out


def test_a_careful_service_is_covered_although_its_names_vary_and_it_syncs_on_a_timer(project):
    ran, summary = explore(
        project, write(project, explorable("restless")), "--fault", "crash", "--fault", "power_loss"
    )

    assert_covered_and_clean(ran, summary)
    assert {"store->disk sync * #1", "store->disk rename * to keys #2"} <= {*summary.exchanges}
    assert len(summary.on_timers) == 2
    assert "that only some runs came to" in ran.out


def test_a_play_that_cuts_the_power_itself_stays_watched_under_other_faults(project):
    own = explorable("replaced") | {"recover": [service("power_lost"), service("started")]}

    assert_covered_and_clean(*explore(project, write(project, own), "--fault", "drop_response"))


@pytest.mark.soak
@pytest.mark.parametrize("how", ["replaced", "sqlite WAL FULL", "sqlite DELETE EXTRA"])
def test_pairs_of_faults_raise_no_false_alarm(project, connection, how):
    faults = "--fault", "crash", "--fault", "power_loss", "--fault", "kill_callee_after"

    assert_covered_and_clean(
        *explore(project, write(project, explorable(how)), "-c", connection, "--depth", 2, *faults)
    )
