"""Pays through `requests`, and gets one kind of trouble wrong: the one that $BUG names."""

import os
import sqlite3
import uuid
from contextlib import closing
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import requests


def serve(handle):
    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            status = handle(self.headers)
            self.send_response(status)
            self.send_header("Content-Length", "8")
            self.end_headers()
            self.wfile.write(b'"a body"')

    ThreadingHTTPServer(("127.0.0.1", int(os.environ["PORT"])), Handler).serve_forever()


def bank():
    def execute(*statement):
        with closing(sqlite3.connect("bank.db", isolation_level=None)) as db:
            db.execute(*statement)
        return 200

    execute("CREATE TABLE IF NOT EXISTS charges (key TEXT UNIQUE)")
    serve(lambda headers: execute("INSERT OR IGNORE INTO charges VALUES (?)", [headers["Idempotency-Key"]]))


def attempt(key):
    try:
        return str(
            requests.post(os.environ["BANK"], headers={"Idempotency-Key": key}, timeout=(5, 1)).status_code
        )
    except requests.Timeout:
        return "timeout"
    except requests.exceptions.ChunkedEncodingError:
        return "cut"
    except requests.ConnectionError as error:
        return "refused" if "refused" in str(error) else "lost"


def payer():
    def pay(headers):
        bug, outcome = os.environ["BUG"], attempt("order")
        if outcome == bug and bug in ("timeout", "cut", "500"):
            outcome = attempt(uuid.uuid4().hex)
        return 200 if outcome in ("200", bug) else 503

    serve(pay)
