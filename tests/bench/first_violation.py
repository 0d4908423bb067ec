"""How many schedules are tried, one at a time, up to the first violation; against the first release."""

import io
import statistics
import subprocess
import tarfile

from tests.bench.exploration import explore
from tests.bench.measure import RELEASE, Row, peer, run
from tests.support import BIN, ROOT

FIRST = ("--fail-fast", "--jobs", 1)
OVERLAYS = """
import sys
from pathlib import Path
from tests.broken import identity, variant
for each in variant.variants_in(identity):
    if each.by_faults_alone:
        print(each.name, each.overlay(Path(sys.argv[1])))
"""


def cases(programs, sources, folder):
    """Each version has its own starter, identity services and broken variants, with the same bugs."""
    run(programs / "cyberlab", "init", folder)
    variants = (
        line.split() for line in run(programs / "python", "-c", OVERLAYS, folder, cwd=sources).splitlines()
    )
    return {
        "starter": [folder / "playbook.yaml"],
        **{name: ["identity/explore", "--overlay", overlay] for name, overlay in variants},
    }


def tries(programs, folder, *arguments):
    explored = explore(programs, folder, *arguments, *FIRST)
    if not explored.summary["violations"]:
        raise SystemExit(f"{arguments}: {programs} did not find the bug")
    return explored.tried


def rows(folder):
    archive = subprocess.run(["git", "-C", ROOT, "archive", RELEASE, "tests"], capture_output=True, check=True)
    with tarfile.open(fileobj=io.BytesIO(archive.stdout)) as files:
        files.extractall(folder / "released", filter="data")
    ours, theirs = (
        cases(BIN, ROOT, folder / "ours"),
        cases(peer("release"), folder / "released", folder / "theirs"),
    )
    counts = []
    for name, arguments in theirs.items():
        counts.append(
            (tries(BIN, folder, *ours[name], "--retry-wait", 0), tries(peer("release"), folder, *arguments))
        )
        yield Row(f"`{name}`", "{}, {}".format(*counts[-1]))
    one, other = map(statistics.median, zip(*counts, strict=True))
    yield Row("Schedules up to the first violation, median", f"{one:g}, {other:g}", other / one, 3)
    for name in ("redis", "celery", "rabbitmq", "race"):
        yield Row(f"`examples/{name}`", str(tries(BIN, folder, f"examples/{name}", "--retry-wait", 0)))
