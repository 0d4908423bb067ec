"""A payment provider. It records each charge, and carries out a repeated Idempotency-Key once."""

import os
import sqlite3
from contextlib import closing
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


def execute(statement, *values):
    with closing(sqlite3.connect("bank.db", isolation_level=None)) as db:
        db.execute(statement, values)


class Bank(BaseHTTPRequestHandler):
    def do_POST(self):
        order = self.rfile.read(int(self.headers["Content-Length"])).decode()
        execute("INSERT OR IGNORE INTO charges VALUES (?, ?)", order, self.headers["Idempotency-Key"])
        self.send_response(204)
        self.end_headers()


def main():
    execute("CREATE TABLE IF NOT EXISTS charges (body TEXT, key TEXT UNIQUE)")
    ThreadingHTTPServer((os.environ.get("HOST", "127.0.0.1"), int(os.environ["PORT"])), Bank).serve_forever()


if __name__ == "__main__":
    main()
