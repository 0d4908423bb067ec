"""Each service's resident memory through ten minutes of work at a bounded rate."""

import asyncio
import time
from pathlib import Path

from tests.bench.load import Caller
from tests.bench.measure import Row
from tests.cyberguard.services import ALERT, TOKENS, Services

MINUTES = 10
ROUNDS_A_SECOND = 25
SHOWN = (1, 2, 4, 6, 8, 10)


def resident(process):
    status = Path(f"/proc/{process.pid}/status").read_text()
    return int(status.partition("VmRSS:")[2].split()[0]) / 1024


async def one_round(executor, gateway, bridge, n):
    run = {"incident_id": f"INC-{n}", "run_id": "run-1"}
    action_id = (await executor.executed(**run, idempotency_key=f"key-{n}"))["action_id"]
    request = run | {"scenario_id": "lab_identity", "arguments": {"action_id": action_id}}
    await gateway.call("POST", "/tools/recovery/metrics", request)
    await gateway.call("GET", f"/incidents/INC-{n}/runs/run-1")
    await executor.call("POST", f"/actions/{action_id}/rollback")
    await bridge.call("POST", "/alerts", {"alerts": [ALERT | {"fingerprint": f"{n:x}-{k}"} for k in range(5)]})
    if n % 25 == 0:
        await gateway.call("GET", "/incidents")


async def load(services):
    callers = [Caller(services, name) for name in ("executor", "gateway", "bridge")]
    started, n, samples = time.monotonic(), 0, {}
    for minute in range(1, MINUTES + 1):
        while time.monotonic() < started + 60 * minute:
            await one_round(*callers, n := n + 1)
            await asyncio.sleep(started + n / ROUNDS_A_SECOND - time.monotonic())
        samples[minute] = {name: resident(process) for name, process in services.processes.items()}
    return n, samples


def rows(folder):
    with Services(folder) as services:
        rounds, samples = asyncio.run(load(services.start(*TOKENS)))
    for name in TOKENS:
        figures = ", ".join(f"{samples[minute][name]:.1f}" for minute in SHOWN)
        yield Row(f"{name}: MB after {', '.join(map(str, SHOWN))} minutes of {rounds:,} rounds", figures)
