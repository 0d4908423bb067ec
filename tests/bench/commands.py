"""Every other command and route, on a small input and on ten times as much."""

import itertools
from functools import partial

from tests.bench import checks
from tests.bench.measure import Row, interleaved, ms, run, timed
from tests.bench.seeding import seed
from tests.cyberguard.services import PROPOSAL, Services
from tests.support import BIN

SCALES = (1, 10)


def tenfold(work, contender, rounds=3):
    small, large = interleaved({scale: timed(contender(scale)) for scale in SCALES}, rounds).values()
    return Row(f"{work}, and tenfold", f"{ms(small)}, {ms(large)}")


def fixed_commands(folder, command):
    fresh = (folder / f"fresh-{n}" for n in itertools.count())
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
        work = timed(lambda words=words, makes=makes: command(*words.split(), *[next(fresh)] * makes))
        yield Row(f"`{words}`", ms(interleaved({words: work}, rounds=3)[words]))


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
            yield tenfold(work, contender, rounds=9)


def _made(folder):
    folder.mkdir()
    return folder


def rows(folder):
    def command(program, *arguments, env=None):
        run(BIN / program, *arguments, cwd=folder, env={"XDG_STATE_HOME": str(folder / "state")} | (env or {}))

    for group in (fixed_commands, growing_commands, routes):
        yield from group(folder, command)
