"""The workload: it takes payments, and reports how many of the last few succeeded.

FEE_PERCENT is read for each payment, so a revision with a bad one starts, looks ready and fails them all.
METRICS may be `off`; `frozen`, for an exporter that is stuck on a sample from before the Pod started; or
`stamped`, for one that gives its own timestamps, so that Prometheus serves its last sample after it is gone.
"""

import os
import time
from collections import Counter, deque
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

_STARTED = time.time()
_outcomes: deque[bool] = deque(maxlen=5)
_totals: Counter[bool] = Counter()


def pay() -> tuple[int, str]:
    try:
        if Path("cut-off").exists():
            raise ConnectionError("the card network cannot be reached")
        reply = 200, f"charged {100 + float(os.environ['FEE_PERCENT']):.2f}"
    except (ConnectionError, ValueError) as error:
        reply = 500, str(error)
    _outcomes.append(reply[0] == 200)
    _totals[reply[0] == 200] += 1
    return reply


def metrics() -> tuple[int, str]:
    mode = os.environ.get("METRICS")
    if mode == "off" or not _outcomes:
        return 404, ""
    labels = f'service="payments",environment="proof",pod="{os.environ["HOSTNAME"]}"'
    times = {"frozen": _STARTED - 1, "stamped": time.time()}
    stamp = f" {times[mode] * 1000:.0f}" if mode in times else ""
    values = {
        "payment_success_rate": sum(_outcomes) / len(_outcomes),
        "payments_succeeded": _totals[True],
        "payments_attempted": _totals.total(),
    }
    return 200, "".join(f"{name}{{{labels}}} {value}{stamp}\n" for name, value in values.items())


def health() -> tuple[int, str]:
    return 200, "ok"


class Handler(BaseHTTPRequestHandler):
    timeout = 1

    def do_GET(self) -> None:
        routes = {"/pay": pay, "/metrics": metrics, "/healthz": health}
        status, text = routes[self.path]() if self.path in routes else (404, "")
        with suppress(ConnectionError):
            self.send_response_only(status)
            self.send_header("Content-Type", "text/plain; version=0.0.4")
            self.end_headers()
            self.wfile.write(text.encode())


if __name__ == "__main__":
    HTTPServer(("127.0.0.1", int(os.environ["PORT"])), Handler).serve_forever()
