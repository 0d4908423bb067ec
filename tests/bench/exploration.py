"""Whole explorations of ordinary stacks, against the first release on the same work."""

import json
import shutil
import subprocess
import time
from dataclasses import dataclass
from pathlib import Path

from tests.bench.measure import ENV, Row, peer
from tests.support import BIN, ROOT

STACKS = Path(__file__).parent / "stacks"

NEW_FAULTS = ("refuse", "timeout", "cut_response", "reorder")
LIKE_THE_RELEASE = ("--retry-wait", 0, *(f"--fault=!{name}" for name in NEW_FAULTS))
"""It has none of those faults, and does not wait for retries. Ours still tries 429 and 500 too."""


@dataclass
class Explored:
    seconds: float
    summary: dict

    @property
    def tried(self):
        return self.summary["tally"]["tried"]

    def __str__(self):
        return f"{self.tried:,} schedules in {self.seconds:.1f} s ({self.summary['verdict']})"


def explore(programs, folder, *arguments):
    artifacts = folder / "artifacts"
    shutil.rmtree(artifacts, ignore_errors=True)
    places = ["--artifacts", artifacts, "--keys", folder / "keys"]
    started = time.perf_counter()
    done = subprocess.run(
        [programs / "cyberlab", "explore", *map(str, arguments), *places],
        cwd=folder,
        env=ENV | {"PATH": f"{peer('apps')}:{ENV['PATH']}"},
        capture_output=True,
        text=True,
    )
    seconds, summaries = time.perf_counter() - started, [*artifacts.glob("EXPLORE-*.json")]
    explored = Explored(seconds, json.loads(summaries[0].read_text())) if summaries else None
    if not (explored and (explored.tried or explored.summary["violations"])):
        raise SystemExit(f"{arguments} tried nothing:\n{(done.stdout + done.stderr)[-3000:]}")
    return explored


def stack(name):
    return (
        STACKS / name / "play.yaml",
        "-e",
        f"bin={peer('apps')}",
        "-e",
        f"examples={ROOT / 'playbooks/examples'}",
    )


def compared(work, ours, theirs):
    if ours.summary["violations"] or theirs.summary["violations"]:
        raise SystemExit(f"{work}: a correct stack broke an invariant")
    return Row(work, f"{ours}; {theirs}", theirs.seconds / ours.seconds, 5)


def rows(folder):
    cached = folder / "cached.yaml"
    cached.write_text("services: {db: {cache_init: true}}")
    for work, arguments, own in (
        ("Ten Flask services", stack("flask"), ()),
        ("The same with `keep`", (*stack("flask"), "--overlay", STACKS / "flask/keep.yaml"), ()),
        ("Depth 2 on two small services", (*stack("pair"), "--depth", 2), ()),
        ("Flask, PostgreSQL, Redis and Celery, on HTTP links", stack("celery"), ("--overlay", cached)),
    ):
        theirs = explore(peer("release"), folder, *arguments)
        yield compared(work, explore(BIN, folder, *arguments, *own, *LIKE_THE_RELEASE), theirs)
        yield Row(
            "The same, with every fault and the wait for retries", str(explore(BIN, folder, *arguments, *own))
        )

    ours, theirs = (
        explore(each, folder, "examples/celery", "-e", "fixed=true") for each in (BIN, peer("cold"))
    )
    yield compared("`examples/celery`, every link and fault", ours, theirs)
    identity = explore(BIN, folder, "identity/explore")
    yield Row("`identity/explore`, against a minute", str(identity), identity.seconds / 60, at_most=1)
