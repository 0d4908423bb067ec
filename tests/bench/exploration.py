"""Exploring the identity lab with its services forked warm, and with each started as a cold command."""

import json
import shutil
from functools import partial

from tests.bench.measure import Row, interleaved, run
from tests.support import BIN

COLD = {"services": {name: {"command": ["cyberguard", name]} for name in ("identity", "executor", "gateway")}}

LEFT_OUT = ("refuse", "timeout", "reorder", "crash", "power_loss")
"""The faults that wait, or that need the services traced."""


def rate(folder, *options):
    """One shard of the space: the same schedules on both sides, with no wait for retries."""
    artifacts = folder / "artifacts"
    shutil.rmtree(artifacts, ignore_errors=True)
    places = ["--artifacts", artifacts, "--keys", folder / "keys"]
    run(
        BIN / "cyberlab",
        "explore",
        "identity/explore",
        "--shard",
        "1/3",
        "--retry-wait",
        "0",
        *(f"--fault=!{name}" for name in LEFT_OUT),
        *places,
        *options,
    )
    summaries = [json.loads(path.read_text()) for path in artifacts.glob("EXPLORE-*.json")]
    return sum(summary["tally"]["tried"] for summary in summaries) / sum(each["seconds"] for each in summaries)


def rows(folder):
    (folder / "cold.yaml").write_text(json.dumps(COLD))
    cold = partial(rate, folder, "--overlay", folder / "cold.yaml")
    rates = interleaved({"warm": partial(rate, folder), "cold": cold}, rounds=3, warm_up=False)
    figures = f"{rates['warm']:.1f}/s, {rates['cold']:.1f}/s"
    yield Row("Identity schedules, against cold-started services", figures, rates["warm"] / rates["cold"], 5)
