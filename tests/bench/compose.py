"""What a schedule costs in a Compose lab, which makes every container and volume anew for it."""

import json
import os
from pathlib import Path

from cyberlab.lab.images import base, engine
from tests.bench.measure import ENV, Row, interleaved, ms, run, timed
from tests.hardening.compose import program
from tests.hardening.engine import lab_image
from tests.support import BIN, ROOT

FURTHER = 5


def rows(folder):
    ENV["PATH"] = os.pathsep.join([str(Path(program()[0]).parent), ENV["PATH"]])
    ENV.setdefault("CYBERGUARD_BASE_IMAGE", base.obtain(engine.connect()).name)
    ENV.setdefault("CYBERGUARD_BUILD_NETWORK", "host")
    server = {"image": lab_image(), "command": "python -m http.server", "expose": [8000], "volumes": ["/data"]}
    (folder / "four.yaml").write_text(json.dumps({"services": dict.fromkeys(("api", "b", "c", "d"), server)}))
    example = ROOT / "playbooks/examples/compose/docker-compose.yml"

    def plays(compose, count):
        play = {
            "lab": {"compose": str(compose)},
            "tasks": [{"http": {"service": "api"}, "expect": {"error": None}}],
        }
        path = folder / f"{count}-of-{compose.name}"
        path.write_text(json.dumps([play] * count))
        return timed(lambda: run(BIN / "cyberlab", "run", path, "--keys", folder / "keys", cwd=folder))

    for title, compose in (
        ("four small Python servers", folder / "four.yaml"),
        ("the Celery example", example),
    ):
        one, many = interleaved({n: plays(compose, n) for n in (1, 1 + FURTHER)}, 3).values()
        yield Row(f"The first play, and one more, on {title}", f"{ms(one)}, {ms((many - one) / FURTHER)}")
