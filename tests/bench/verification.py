"""`cyberlab verify` on a real run's bundle of 1,000,000 records, against a loop written by hand."""

import json
import sys
from functools import partial

from tests.bench.measure import Row, interleaved, run, timed
from tests.support import BIN, ROOT

RECORDS = 1_000_000

SERVICE = """
import os, sys
from http.server import BaseHTTPRequestHandler, HTTPServer

import msgspec

sys.path.append(os.environ["ROOT"])
from cyberguard import chain
from tests.bench.seeding import action_events

key = chain.Key(os.environ["KEY"])
bodies = [chain.canonical(msgspec.to_builtins(event)) for n in range(250) for event in action_events(n)]


def entries():
    head = chain.GENESIS.head
    for sequence in range(1, int(os.environ["RECORDS"]) + 1):
        body = bodies[sequence % len(bodies)]
        yield sequence, (head := key.link(sequence, head, body)), body


class History(BaseHTTPRequestHandler):
    wbufsize = 1 << 18

    def do_GET(self):
        for length, head, _ in entries():
            pass
        self.wfile.write(b"HTTP/1.0 200 OK\\r\\n\\r\\n")
        self.wfile.writelines(chain.write_history(key.anchor(chain.Position(length, head)), entries()))


HTTPServer(("127.0.0.1", int(sys.argv[1])), History).serve_forever()
"""

PLAIN_LOOP = """
import hmac, json, sys
key, previous = sys.stdin.read().encode(), "0" * 64
for line in open(sys.argv[1], "rb"):
    if line.startswith(b'{"sequence"'):
        entry = json.loads(line.rstrip(b",\\n"))
        body = json.dumps(entry["record"], sort_keys=True, ensure_ascii=False, separators=(",", ":"))
        linked = f"record\\n{entry['sequence']}\\n{previous}\\n{body}"
        previous = hmac.digest(key, linked.encode(), "sha256").hex()
        assert previous == entry["mac"]
"""

PEAK_MEMORY = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""


def make_bundle(folder, records):
    service = {
        "command": ["python3", "-c", "{% raw %}" + SERVICE + "{% endraw %}", "{{ port }}"],
        "env": {"KEY": "{{ secrets.key }}", "RECORDS": records, "ROOT": str(ROOT)},
        "ready": "tcp",
    }
    history = {"format": "chain", "key": "key", "http": {"service": "ledger", "timeout": 600}}
    lab = {"secrets": ["key"], "services": {"ledger": service}, "evidence": {"action-history.json": history}}
    (folder / "play.yaml").write_text(json.dumps([{"lab": lab, "tasks": [{"assert": {"that": True}}]}]))
    artifacts = folder / f"artifacts-{records}"
    run(BIN / "cyberlab", "run", folder / "play.yaml", "--artifacts", artifacts, "--keys", folder / "keys")
    return next(artifacts.glob("LAB-*"))


def rows(folder):
    bundle = make_bundle(folder, RECORDS)
    key = json.loads((folder / f"keys/runs/{bundle.name}.json").read_text())["keys"]["key"]
    verify = [BIN / "cyberlab", "verify", bundle, "--keys", folder / "keys"]
    plain = partial(run, sys.executable, "-c", PLAIN_LOOP, bundle / "action-history.json", given=key)

    times = interleaved({"ours": timed(partial(run, *verify)), "plain": timed(plain)}, rounds=3)

    figures = f"{times['ours']:.1f} s in {int(run(sys.executable, '-c', PEAK_MEMORY, *verify)) >> 10} MB"
    work = f"`cyberlab verify`, {RECORDS:,} records, against a parse, reserialise and HMAC loop"
    yield Row(work, f"{figures}, {times['plain']:.1f} s", times["plain"] / times["ours"], at_least=2)
