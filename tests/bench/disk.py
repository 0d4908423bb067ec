"""What a program's calls cost while its disk is watched, and without that."""

import json
import os
import socket
import sqlite3
import sys
import time
from functools import partial
from pathlib import Path

from tests.bench.measure import Row, interleaved, ms, run, timed
from tests.support import BIN, ROOT

CALLS = 300


def measure(port, out):
    """This is the service."""
    db = sqlite3.connect("db", isolation_level=None)
    db.executescript("PRAGMA journal_mode = WAL; CREATE TABLE t (n)")
    large = os.open("large", os.O_CREAT | os.O_RDWR)
    os.ftruncate(large, 1 << 30)
    os.fsync(large)
    offsets = iter(range(0, 1 << 30, 4096))
    works = {
        "A write to a pipe": partial(os.write, os.pipe()[1], b"."),
        "A write to a synced file of 1 GiB": lambda: os.pwrite(large, b".", next(offsets)),
        "A commit in SQLite": partial(db.execute, "INSERT INTO t VALUES (1)"),
    }
    times = interleaved(
        {name: timed(lambda w=work: [w() for _ in range(CALLS)]) for name, work in works.items()}, 7
    )
    Path(out).write_text(json.dumps({name: seconds / CALLS for name, seconds in times.items()}))
    with socket.create_server(("127.0.0.1", int(port))):
        time.sleep(60)


def rows(folder):
    figures = []
    for is_watched in (True, False):
        command = [sys.executable, "-m", __name__, "{{ port }}", str(folder / "out")]
        entry = {"command": command, "env": {"PYTHONPATH": str(ROOT)}, "ready": "tcp", "ready_timeout": 300}
        tasks = [{"service": {"name": "it"}, "expect": {"running": True}}]
        play = {"lab": {"services": {"it": entry | {"watch_disk": is_watched}}}, "tasks": tasks}
        (folder / "play.yaml").write_text(json.dumps([play]))
        run(BIN / "cyberlab", "run", "play.yaml", "--keys", folder / "keys", cwd=folder)
        figures.append(json.loads((folder / "out").read_text()))
    for work, watched in figures[0].items():
        yield Row(f"{work}, watched and not", f"{ms(watched)}, {ms(figures[1][work])}")


if __name__ == "__main__":
    measure(*sys.argv[1:])
