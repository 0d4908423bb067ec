"""One webhook of 10,000 alerts against one of 1,000: until it is acknowledged, and until it is forwarded."""

import json
import statistics
import time
from itertools import count, islice

from tests.bench.measure import Row, ms
from tests.cyberguard.services import ALERT, Services
from tests.support import eventually


def deliver(services, numbers, size):
    body = json.dumps({"alerts": [ALERT | {"fingerprint": f"{n:016x}"} for n in islice(numbers, size)]})
    started = time.perf_counter()
    reply = services.call("bridge", "POST", "/alerts", data=body)
    acknowledged = time.perf_counter() - started
    eventually(lambda: services.call("bridge", "GET", "/status").json()["caught_up"], "the forwarder", 120)
    forwarded = time.perf_counter() - started
    assert [each["disposition"] for each in reply.json()["alerts"]] == ["created"] * size
    return acknowledged, forwarded


def rows(folder):
    numbers = count()
    with Services(folder) as services:
        services.start("gateway", "bridge")
        rounds = [[deliver(services, numbers, size) for size in (1000, 10_000)] for _ in range(9)]
    for index, until in enumerate(("acknowledged", "forwarded")):
        small, large = (statistics.median(each[size][index] for each in rounds) for size in (0, 1))
        yield Row(
            f"10,000 alerts {until}, against 1,000", f"{ms(large)}, {ms(small)}", large / small, at_most=11
        )
