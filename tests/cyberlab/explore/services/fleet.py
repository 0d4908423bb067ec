"""A fleet that counts reboots, and a worker that asks for them in the manner that its settings name."""

import os
import random
import socket
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import urlsplit
from urllib.request import Request, urlopen


def serve(act):
    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            act(self.path, self.rfile.read(int(self.headers["Content-Length"] or 0)), self.headers)
            self.send_response(204)
            self.end_headers()

    ThreadingHTTPServer(("127.0.0.1", int(os.environ["PORT"])), Handler).serve_forever()


def fleet():
    keys = set()

    def reboot(path, body, headers):
        if headers["Idempotency-Key"] is None or headers["Idempotency-Key"] not in keys:
            keys.add(headers["Idempotency-Key"])
            with Path("reboots").open("ab") as reboots:
                reboots.write(body + b"\n")

    Path("reboots").touch()
    serve(reboot)


def order(host, *, keyed=False, pause=0.0):
    headers = {"Idempotency-Key": os.urandom(8).hex()} if keyed else {}
    for _ in range(3):
        try:
            return urlopen(Request(os.environ["FLEET"] + "/reboot", b'{"host": "%b"}' % host, headers)).close()
        except OSError:
            time.sleep(pause)
    return None


def together():
    """Only the order for `db` lacks its key."""

    def soon(host):
        time.sleep(random.SystemRandom().random() / 100)
        order(host, keyed=host != b"db")

    threads = [threading.Thread(target=soon, args=[host]) for host in (b"web", b"db")]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()


def unreadably():
    order(b"web", keyed=True)
    with socket.create_connection(("127.0.0.1", urlsplit(os.environ["FLEET"]).port)) as connection:
        connection.sendall(b"\x00reboot\r\n\r\n")
        connection.recv(1)


WAYS = {
    "at once": lambda: order(b"web", keyed=True),
    "together": together,
    "unreadably": unreadably,
    "never": lambda: None,
    "retrying later": lambda: threading.Thread(target=order, args=[b"web"], kwargs={"pause": 0.4}).start(),
    "later": lambda: threading.Timer(0.4, order, [b"web"]).start(),
}


def worker():
    serve(lambda path, body, headers: WAYS[os.environ["WAY"]]())
