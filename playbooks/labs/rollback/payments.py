"""The workload: it takes payments, and reports how many of the last few succeeded.

FEE_PERCENT is read for each payment, so a revision with a bad one starts, looks ready and fails them all.
METRICS may be `off`, or `frozen` for an exporter that is stuck on a sample from before the Pod started.
"""

import os
import time
from collections import deque
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

_STARTED = time.time()
_outcomes: deque[bool] = deque(maxlen=5)


def pay() -> tuple[int, str]:
    try:
        if Path("cut-off").exists():
            raise ConnectionError("the card network cannot be reached")
        reply = 200, f"charged {100 + float(os.environ['FEE_PERCENT']):.2f}"
    except (ConnectionError, ValueError) as error:
        reply = 500, str(error)
    _outcomes.append(reply[0] == 200)
    return reply


def metrics() -> tuple[int, str]:
    mode = os.environ.get("METRICS")
    if mode == "off" or not _outcomes:
        return 404, ""
    labels = f'service="payments",environment="proof",pod="{os.environ["HOSTNAME"]}"'
    stamp = f" {(_STARTED - 1) * 1000:.0f}" if mode == "frozen" else ""
    return 200, f"payment_success_rate{{{labels}}} {sum(_outcomes) / len(_outcomes)}{stamp}\n"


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
