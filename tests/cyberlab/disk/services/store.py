"""Keeps the keys that are POSTed to it, as carefully as its argument says, and lists them on GET."""

import json
import os
import sqlite3
import sys
import tempfile
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path


class Sqlite:
    def __init__(self, journal, synchronous):
        self.db = sqlite3.connect("keys.db", isolation_level=None)
        self.db.executescript(f"PRAGMA journal_mode = {journal}; CREATE TABLE IF NOT EXISTS keys (key)")
        self.db.execute(f"PRAGMA synchronous = {synchronous}")

    def read(self):
        return [key for (key,) in self.db.execute("SELECT key FROM keys")]

    def add(self, key):
        self.db.execute("INSERT INTO keys VALUES (?)", (key,))


class Replaced:
    """Writes a new file and puts it in the old one's place. `mistake` is a step to leave out or add."""

    def __init__(self, mistake=None):
        self.mistake = mistake
        self.path = Path("keys")

    def spare(self):
        return Path("keys.new")

    def read(self):
        return self.path.read_text().split() if self.path.exists() else []

    def add(self, key):
        with (spare := self.spare()).open("w") as new:
            print(*self.read(), key, file=new, flush=True)
            if self.mistake != "no-file-sync":
                os.fsync(new.fileno())
        if self.mistake == "remove-first":
            self.path.unlink(missing_ok=True)
        spare.rename(self.path)
        if self.mistake != "no-folder-sync":
            os.fsync(os.open(".", os.O_RDONLY))


class Restless(Replaced):
    """Its spare files have random names. It tidies up in some runs alone, as a timer would have it."""

    def __init__(self):
        super().__init__()
        Path("tidy").mkdir(exist_ok=True)

    def spare(self):
        return Path(tempfile.mkstemp(dir=".")[1])

    def add(self, key):
        with Path(os.environ["RUNS"]).open("a") as runs:
            print(key, end="", file=runs, flush=True)
            os.fsync(runs)
            written = runs.tell()
        for name, until in (("once", 1), ("twice", 3)):
            if key == "a" and written <= until:
                Path("tidy", name).touch()
                Path("tidy", name).unlink()
        super().add(key)


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        body = json.dumps(self.server.store.read()).encode()
        self.send_response(200)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def do_POST(self):
        self.server.store.add(self.path.rpartition("/")[2])
        self.do_GET()


def main():
    port, kind, *settings = " ".join(sys.argv[1:]).split()
    store = {"sqlite": Sqlite, "replaced": Replaced, "restless": Restless}[kind](*settings)
    server = HTTPServer(("127.0.0.1", int(port)), Handler)
    server.store = store
    server.serve_forever()
