"""The service under test. It takes reboot jobs into a durable queue, and has the fleet carry them out."""

import json
import os
import sqlite3
import threading
import time
import uuid
from contextlib import closing
from http.client import HTTPException
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.request import Request, urlopen

new_job = threading.Event()


def query(statement: str, *values: str) -> list[tuple[str, ...]]:
    with closing(sqlite3.connect("queue.db")) as db, db:
        return db.execute(statement, values).fetchall()


def reboot(job_id: str, host: str) -> None:
    key = str(uuid.uuid4())
    request = Request(f"{os.environ['FLEET_URL']}/hosts/{host}/reboot", b"", {"Idempotency-Key": key})
    urlopen(request, timeout=10).close()


def work() -> None:
    while True:
        new_job.clear()
        try:
            for job_id, host in query("SELECT id, host FROM jobs WHERE state = 'queued'"):
                reboot(job_id, host)
                query("UPDATE jobs SET state = 'done' WHERE id = ?", job_id)
        except (OSError, HTTPException) as error:
            print(f"will try again: {error}")
            time.sleep(0.05)
        else:
            new_job.wait()


class Api(BaseHTTPRequestHandler):
    def do_POST(self) -> None:
        job = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        query("INSERT OR IGNORE INTO jobs VALUES (?, ?, 'queued')", job["id"], job["host"])
        new_job.set()
        self.send_response(202)
        self.end_headers()


def main() -> None:
    query("CREATE TABLE IF NOT EXISTS jobs (id TEXT PRIMARY KEY, host TEXT, state TEXT)")
    threading.Thread(target=work, daemon=True).start()
    ThreadingHTTPServer(("127.0.0.1", int(os.environ["PORT"])), Api).serve_forever()


if __name__ == "__main__":
    main()
