"""The same requests to services with 1,000 records behind them, and with 1,000,000."""

import asyncio
import statistics
import time
from collections import defaultdict
from contextlib import ExitStack

from tests.bench.load import Caller
from tests.bench.measure import Row, ms
from tests.bench.seeding import seed
from tests.cyberguard.services import Services

SIZES = (1000, 1_000_000)
ROUNDS = 200


async def one_round(executor, gateway, n, took):
    async def timed(what, request):
        started = time.perf_counter()
        reply = await request
        took[what].append(time.perf_counter() - started)
        return reply

    run = {"incident_id": f"INC-{n}", "run_id": "run-1"}
    action_id = (await executor.approved(**run, idempotency_key=f"key-{n}"))["action_id"]
    await timed("Execute", executor.call("POST", f"/actions/{action_id}/execute"))
    request = run | {"scenario_id": "lab_identity", "arguments": {"action_id": action_id}}
    evidence = await timed("Verify", gateway.call("POST", "/tools/recovery/metrics", request))
    assert evidence["verdict"] == "verified"
    await timed("Export one run", gateway.call("GET", f"/incidents/INC-{n}/runs/run-1"))
    await timed("List a page of incidents", gateway.call("GET", "/incidents"))
    await timed("List a page of actions", executor.call("GET", "/actions"))
    await executor.call("POST", f"/actions/{action_id}/rollback")


async def measure(labs):
    took = {size: defaultdict(list) for size in labs}
    callers = {size: [Caller(lab, "executor"), Caller(lab, "gateway")] for size, lab in labs.items()}
    for n in range(ROUNDS):
        for size in labs:
            await one_round(*callers[size], n, took[size])
    return took


def rows(folder):
    with ExitStack() as stack:
        labs, starts = {}, []
        for size in SIZES:
            (folder / str(size)).mkdir()
            seed(folder / str(size), size)
            labs[size] = stack.enter_context(Services(folder / str(size)))
            started = time.perf_counter()
            labs[size].start("identity", "executor", "gateway", patience=600)
            starts.append(time.perf_counter() - started)
        took = asyncio.run(measure(labs))
    for what in took[SIZES[0]]:
        small, large = (statistics.median(took[size][what]) for size in SIZES)
        yield Row(
            f"{what}, 1,000,000 records against 1,000", f"{ms(large)}, {ms(small)}", large / small, at_most=1.2
        )
    yield Row("Start, which checks and indexes every record", f"{starts[1]:.1f} s, {starts[0]:.1f} s")
