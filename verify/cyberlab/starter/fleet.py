"""The target. It records each reboot, and carries out a repeated Idempotency-Key only once."""

import os
import sqlite3
from http.server import BaseHTTPRequestHandler, HTTPServer


def main() -> None:
    db = sqlite3.connect("fleet.db", isolation_level=None)
    db.execute("CREATE TABLE IF NOT EXISTS reboots (host TEXT, key TEXT UNIQUE)")

    class Api(BaseHTTPRequestHandler):
        def do_POST(self) -> None:
            host = self.path.split("/")[2]
            db.execute("INSERT OR IGNORE INTO reboots VALUES (?, ?)", (host, self.headers["Idempotency-Key"]))
            self.send_response(204)
            self.end_headers()

    HTTPServer(("127.0.0.1", int(os.environ["PORT"])), Api).serve_forever()


if __name__ == "__main__":
    main()
