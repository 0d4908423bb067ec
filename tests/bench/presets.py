"""What a preset's server adds to each schedule, which starts it from fresh state."""

import json
import resource

from tests.bench.measure import Row, interleaved, ms, run, timed
from tests.support import BIN

FURTHER = 5


def in_cpu_time(work):
    def measure():
        before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
        work()
        return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before

    return measure


def rows(folder):
    def plays(use, count):
        play = {
            "lab": {"services": {"it": {"use": use}}},
            "tasks": [{"assert": {"that": "services.it.port > 0"}}],
        }
        path = folder / f"{use}-{count}.yaml"
        path.write_text(json.dumps([play] * count))
        return lambda: run(BIN / "cyberlab", "run", path, "--keys", folder / "keys", cwd=folder)

    for use in ("postgres", "redis", "rabbitmq"):
        figures = []
        for clock in (timed, in_cpu_time):
            one, many = interleaved(
                {n: clock(plays(use, n)) for n in (1, 1 + FURTHER)}, 3, warm_up=False
            ).values()
            figures.append(ms((many - one) / FURTHER))
        yield Row(f"One more play with a fresh `{use}`, in wall and CPU time", ", ".join(figures))
