"""Run in DBOS's own environment: FOLDER IDENTITY_PORT ADMIN_TOKEN FIRST COUNT CALLERS. Prints the seconds."""

import http.client
import json
import sqlite3
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

from dbos import DBOS

folder, port, token, first, count, callers = sys.argv[1:]


def call(method, path, body=None):
    with closing(http.client.HTTPConnection("127.0.0.1", int(port))) as connection:
        connection.request(method, path, body and json.dumps(body), {"Authorization": f"Bearer {token}"})
        reply = connection.getresponse()
        assert reply.status == 200
        return json.load(reply)


environment_id = call("GET", "/health")["environment_id"]


@DBOS.step()
def propose(n):
    return {"operation": "disable", "account": f"user-{n}", "action_id": f"a{n}", "run_id": "run-1"}


@DBOS.step()
def approve(change):
    return change | {"environment_id": environment_id}


@DBOS.step()
def execute(change):
    return call("POST", f"/operations/{change['action_id']}", change)


@DBOS.workflow()
def remediate(n):
    return execute(approve(propose(n)))


database = f"{folder}/dbos-{first}.sqlite"
with closing(sqlite3.connect(database)) as db:
    db.execute("PRAGMA journal_mode = WAL")
DBOS(config={"name": "bench", "system_database_url": f"sqlite:///{database}", "log_level": "ERROR"})
DBOS.launch()
remediate(int(first))
started = time.perf_counter()
with ThreadPoolExecutor(int(callers)) as pool:
    list(pool.map(remediate, range(int(first) + 1, int(first) + 1 + int(count))))
print(time.perf_counter() - started)
DBOS.destroy()
