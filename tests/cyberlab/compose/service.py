"""The services of the tests' Compose files. The first argument says which."""

import json
import os
import socket
import sqlite3
import sys
import time
import urllib.request
from contextlib import closing
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


class Handler(BaseHTTPRequestHandler):
    def reply(self, status, data):
        body = json.dumps(data).encode()
        self.send_response(status)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def do_GET(self):
        self.reply(200, {"uid": os.getuid(), "env": dict(os.environ)})


class Api(Handler):
    """It tries a charge twice, and has no idempotency key."""

    def do_POST(self):
        for _ in range(2):
            try:
                urllib.request.urlopen(os.environ["BANK_URL"] + "/charges", b"", timeout=5).close()
                return self.reply(201, {})
            except OSError as error:
                print(error, flush=True)
        return self.reply(503, {})


class Bank(Handler):
    def do_POST(self):
        with closing(sqlite3.connect("bank.db")) as db, db:
            db.execute("INSERT INTO charges VALUES (?)", [self.path])
        self.reply(200, {})


def api():
    ThreadingHTTPServer(("", 8000), Api).serve_forever()


def bank():
    """Like the official image of a database, it starts as root, takes over its volume and drops to its user."""
    os.chown(".", 999, 999)
    os.setgid(999)
    os.setuid(999)
    with closing(sqlite3.connect("bank.db")) as db:
        db.execute("CREATE TABLE IF NOT EXISTS charges (path)")
    ThreadingHTTPServer(("", 8000), Bank).serve_forever()


def greeter():
    """It speaks first, on a port that no file names, and then echoes. It is slow to load."""
    while time.process_time() < 0.5:
        pass
    with socket.create_server(("", 7777)) as server:
        while True:
            with server.accept()[0] as caller:
                caller.sendall(b"hello\n")
                caller.sendall(caller.recv(100))


if __name__ == "__main__":
    globals()[sys.argv[1]]()
