"""How long other callers wait while one request reads a whole ledger or a huge incident."""

import time
from concurrent.futures import ThreadPoolExecutor

from tests.bench.measure import Row, ms
from tests.bench.seeding import seed
from tests.cyberguard.services import Services

ACTIONS = (7500, 30_000)
LARGE_REQUESTS = {
    "GET /audit/verify": ("executor", "/audit/verify", "AUDIT_READER_TOKEN"),
    "GET /audit/records": ("executor", "/audit/records", "AUDIT_READER_TOKEN"),
    "The incident's events": ("executor", "/audit/incidents/INC-large/events", "AUDIT_READER_TOKEN"),
    "The list of incidents": ("gateway", "/incidents", None),
    "The incident's view": ("gateway", "/incidents/INC-large", None),
    "Its export": ("gateway", "/incidents/INC-large/runs/run-1", None),
}


def while_others_ask(services, service, path, token):
    """Send a request, and meanwhile ask both services for their health, again and again.

    Returns the reply, how long it took, and the longest that one of the others took.
    """
    with ThreadPoolExecutor(1) as pool, services.session() as other:
        started, longest = time.perf_counter(), 0
        request = pool.submit(services.call, service, "GET", path, token, timeout=600)
        while not request.done():
            for name in ("executor", "gateway"):
                asked = time.perf_counter()
                other.get(f"{services.url[name]}/health", timeout=600).raise_for_status()
                longest = max(longest, time.perf_counter() - asked)
            time.sleep(0.005)
        return request.result(), time.perf_counter() - started, longest


def rows(folder):
    for actions in ACTIONS:
        (folder / str(actions)).mkdir()
        seed(folder / str(actions), 4 * actions, "INC-large")
        with Services(folder / str(actions)) as services:
            services.start("executor", "gateway", patience=600)
            for work, request in LARGE_REQUESTS.items():
                reply, took, longest = while_others_ask(services, *request)
                assert reply.ok
                assert b'"unavailable"' not in reply.content
                yield Row(f"{work}, {actions:,} actions", f"{ms(took)}; others wait at most {ms(longest)}")
