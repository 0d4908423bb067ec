"""Two small services: a shop that reserves and then charges, and the store that carries out each step once."""

import os
import sqlite3
from http.server import BaseHTTPRequestHandler, HTTPServer
from urllib.request import urlopen

db = sqlite3.connect("steps.db", isolation_level=None)
db.execute("CREATE TABLE IF NOT EXISTS steps (path TEXT PRIMARY KEY)")


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        status = 204
        if store := os.environ.get("STORE_URL"):
            try:
                for step in ("reserve", "charge"):
                    urlopen(f"{store}/{step}", b"", timeout=10).close()
            except OSError:
                status = 502
        else:
            db.execute("INSERT OR IGNORE INTO steps VALUES (?)", [self.path])
        self.send_response(status)
        self.end_headers()


HTTPServer(("127.0.0.1", int(os.environ["PORT"])), Handler).serve_forever()
