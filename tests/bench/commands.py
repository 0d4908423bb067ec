"""Every other command, protocol, feature and route, on a small input and on ten times as much."""

import itertools
import json
import shutil
import statistics
import sys
from functools import partial
from secrets import token_urlsafe

from tests.bench import checks, relay, workloads
from tests.bench.measure import Row, ms, run, timed
from tests.bench.seeding import seed
from tests.cyberguard.services import PROPOSAL, Services
from tests.cyberlab.stores import test_grpc, test_web
from tests.support import BIN

SCALES = (1, 10)
MOST_ROUNDS = 9
ENOUGH_SECONDS = 1
RELAY = {"command": [sys.executable, relay.__file__, "{{ port }}"], "ready": "tcp"}

_plays = itertools.count()


def medians(*works):
    """The works take turns. Quick ones are repeated, and slow ones are not."""
    rounds = []
    while len(rounds) < MOST_ROUNDS and sum(map(sum, rounds)) < ENOUGH_SECONDS:
        rounds.append([timed(work)() for work in works])
    return map(statistics.median, zip(*rounds, strict=True))


def tenfold(name, work_at):
    small, large = medians(*map(work_at, SCALES))
    return Row(f"{name}, and tenfold", f"{ms(small)}, {ms(large)}", large / small, at_most=11)


def fixed_commands(folder, command):
    fresh = (folder / f"fresh-{n}" for n in itertools.count())
    command("cyberlab", "build")
    for words, makes in (
        ("cyberlab --help", False),
        ("cyberguard --help", False),
        ("cyberlab list", False),
        ("cyberlab schema", False),
        ("cyberlab doctor", False),
        ("cyberlab build", False),
        ("cyberlab init", True),
        ("cyberlab keygen --keys", True),
        ("cyberguard init-secrets", True),
        ("cyberlab run identity/lifecycle", False),
        ("cyberlab run identity/lifecycle -c docker", False),
        ("cyberlab run identity --jobs 2", False),
    ):
        (seconds,) = medians(lambda words=words, makes=makes: command(*words.split(), *[next(fresh)] * makes))
        yield Row(f"`{words}`", ms(seconds))


def growing_commands(folder, command):
    def plays(scale):
        play = checks.playbook(folder, 2)
        play.with_stem(f"plays-{scale}").write_text(play.read_text() * 10 * scale)
        return play.with_stem(f"plays-{scale}")

    def explorable(scale):
        play = checks.playbook(folder, 2 * scale)
        play.write_text(
            play.read_text()
            + "  invariants: [{assert: {that: run_uuid is string}}]\n  explore: {retry_wait: 0}\n"
        )
        return play

    def bundles(scale):
        command("cyberlab", "run", plays(scale), "--artifacts", folder / f"bundles-{scale}")
        return folder / f"bundles-{scale}"

    for work, verb, given in (
        ("200 tasks", "check", lambda scale: checks.playbook(folder, 200 * scale)),
        ("2,000 tasks", "run", lambda scale: checks.playbook(folder, 2000 * scale)),
        ("10 plays", "run", plays),
        ("10 bundles", "verify", bundles),
        ("2 exchanges", "explore", explorable),
    ):
        yield tenfold(
            f"`cyberlab {verb}`, {work}", lambda s, v=verb, g=given: partial(command, "cyberlab", v, g(s))
        )


def played(folder, command, service, tasks, *options, env=None):
    """The work of running the tasks on a lab whose one service is `it`."""
    path = folder / f"play-{next(_plays)}.yaml"
    path.write_text(json.dumps([{"lab": {"services": {"it": service}}, "tasks": tasks}]))
    return partial(command, "cyberlab", "run", path, *options, env=env)


def workload(name, size, address):
    return [sys.executable, workloads.__file__, name, address, str(size)]


def recorded(count, filters=""):
    return {"assert": {"that": f"exchanges('client->it'{filters}) | length >= {count}"}}


def traffic(folder, command):
    """Each figure is of a whole run, with the server's start, the client's work and the bundle."""
    postgres, redis, web = {"use": "postgres"}, {"use": "redis"}, test_web.LAB["services"]["db"]

    def work_at(service, name, size, exchanges, scale):
        argv = workload(name, size * scale, "{{ links['client->it'] }}")
        tasks = [{"command": {"argv": argv, "timeout": 600}}, recorded(exchanges(size * scale))]
        return played(folder, command, service, tasks)

    for work, service, name, size, exchanges in (
        ("PostgreSQL, {} statements", postgres, "statements", 500, int),
        ("PostgreSQL, a result of {} rows", postgres, "rows", 50_000, _one),
        ("Redis, a pipeline of {} commands", redis, "pipeline", 1000, int),
        ("Redis, the same from a caller that has stopped sending", redis, "half_closed", 1000, int),
        ("Redis, a list of {} items, written and read", redis, "long_list", 20_000, _one),
        ("AMQP, {} messages published and consumed", {"use": "rabbitmq"}, "jobs", 300, int),
        ("gRPC, {} calls at once", test_grpc.lab()["services"]["db"], "calls", 150, int),
        ("WebSocket, {} messages each way", web, "chat", 300, int),
        ("`tcp`, {} turns", redis | {"protocol": "tcp"}, "turns", 500, int),
        ("HTTP, a body of {} MB each way", web, "upload", 3, _one),
        ("HTTP, {} connections open at once", RELAY, "connections", 40, int),
        ("`hostnames`, {} calls over TLS", RELAY | {"hostnames": [workloads.OUTSIDE]}, "outside", 30, int),
        ("Masking, {} requests with a token each", RELAY, "tokens", 200, int),
    ):
        yield tenfold(work.format(f"{size:,}"), partial(work_at, service, name, size, exchanges))


def features(folder, command):
    def queries(scale):
        ask = {"http": {"service": "it", "path": "/step/{{ item }}"}}
        check = recorded(1, ", path='/step/' ~ item")
        return played(
            folder, command, RELAY, [{"loop": f"{{{{ range({200 * scale}) }}}}", "block": [ask, check]}]
        )

    def secrets(scale):
        env = {f"KEY_{n}": token_urlsafe() for n in range(50 * scale)}
        tasks = [{"http": {"service": "it", "bearer": f"{{{{ secrets.{name} }}}}"}} for name in env]
        options = (f"--secret={name}" for name in env)
        return played(folder, command, RELAY, [*tasks, recorded(len(env))], *options, env=env)

    def disk(scale):
        service = {"command": workload("files", 100 * scale, "{{ port }}"), "ready": "tcp", "watch_disk": True}
        tasks = [
            {"service": {"name": "it", "state": "power_lost"}},
            {"file": {"service": "it", "path": "0"}, "expect": {"text": "synced"}},
        ]
        return played(folder, command, service | {"ready_timeout": 300}, tasks)

    def plugin(scale):
        play, collected = checks.playbook(folder, 2), _made(folder / f"collected-{scale}")
        shutil.copy(relay.__file__, collected)
        for n in range(scale):
            shutil.copy(play, collected / f"play-{n}.yaml")
        return partial(command, "pytest", "--cyberlab", collected)

    yield tenfold("`exchanges()` after each of 200 requests", queries)
    yield tenfold("`--secret`, 50 secrets with a request each", secrets)
    yield tenfold("`watch_disk`, 100 files and a power loss", disk)
    yield tenfold("`pytest --cyberlab`, 1 playbook", plugin)


def _one(size):
    return 1


def routes(folder, command):
    with Services(_made(folder / "small")) as small, Services(_made(folder / "large")) as large:
        labs, keys = {1: small, 10: large}, map(str, itertools.count())
        for scale, lab in labs.items():
            seed(lab.folder, 1000 * scale)
            lab.start("executor", "gateway", EXECUTION_MODE="simulation")
            for _ in range(10 * scale):
                lab.executed(idempotency_key=next(keys))

        def get(service, path, token=None):
            return lambda scale: lambda: labs[scale].call(service, "GET", path, token).raise_for_status()

        def listing(scale):
            env = {"CYBERGUARD_EXECUTOR_URL": labs[scale].url["executor"]}
            return partial(
                command, "cyberguard", "actions", "list", "--secrets", labs[scale].secrets_file, env=env
            )

        incident = f"/incidents/{PROPOSAL['incident_id']}"
        for work, contender in {
            "`GET /audit/verify`, 1,000 records": get("executor", "/audit/verify"),
            "`GET /audit/records`, 1,000 records": get("executor", "/audit/records", "AUDIT_READER_TOKEN"),
            "`GET /tools`, 1,000 records": get("gateway", "/tools"),
            "Propose and approve, 1,000 records": lambda s: (
                lambda: labs[s].approved(idempotency_key=next(keys), incident_id="x")
            ),
            "`GET /incidents/{id}`, 10 actions": get("gateway", incident),
            "The export of a run, 10 actions": get("gateway", f"{incident}/runs/{PROPOSAL['run_id']}"),
            "`cyberguard actions list`, 1,000 records": listing,
        }.items():
            yield tenfold(work, contender)


def _made(folder):
    folder.mkdir()
    return folder


def rows(folder):
    def command(program, *arguments, env=None):
        run(BIN / program, *arguments, cwd=folder, env={"XDG_STATE_HOME": str(folder / "state")} | (env or {}))

    for group in (fixed_commands, growing_commands, traffic, features, routes):
        yield from group(folder, command)
