"""Writes down all that it can tell about how it was started. It needs the libraries of `test_warm`."""

# ruff: noqa: E402, PTH109, PTH110, PTH123, PTH208

import json
import os
import resource
import signal
import socket
import sys
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import chancy
import plain
import portly
import rooted
import teams
import threaded
import uses_portly
import writer

os.environ["MOOD"] = "set by the service"
import moody
import settings

settings.TRIES = settings.MORE["tries"] = 2

import lister
import seeded
import tuned
import tuned_too

# isort: split
import arguing

socket.create_connection = lambda *_: "patched"
import binder


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        self.send_response(204)
        self.end_headers()


port, home = os.environ["PORT"], os.environ["HOME"]
seen = {
    "argv": [sys.argv, sys.orig_argv, sys.executable, sys.path, repr(sys.flags)],
    "main": [__name__, __file__, repr(__spec__ and __spec__.name), sorted(globals())],
    "env": sorted(os.environ.items()),
    "ours": [name for name in sys.modules if "cyberlab" in name],
    "process": [
        os.getcwd(),
        len(os.listdir("/proc/self/fd")),
        resource.getrlimit(resource.RLIMIT_NOFILE),
        [
            repr(signal.getsignal(each))
            for each in (signal.SIGINT, signal.SIGTERM, signal.SIGPIPE, signal.SIGCHLD)
        ],
        sorted(signal.pthread_sigmask(signal.SIG_BLOCK, [])),
        [sys.stdout.seekable(), sys.stdout.write_through, sys.stdin.read()],
    ],
    "libraries": [
        [tuned.tries(), tuned_too.Client.tries, lister.FOUND, arguing.ARGUMENTS],
        [portly.PORT, uses_portly.URL, rooted.FOLDER, rooted.Settings.folder, moody.MOOD],
        [threaded.THREAD.is_alive(), threading.active_count(), os.path.exists(writer.FILE), binder.connect()],
    ],
}
start = {
    "service": os.environ["NAME"],
    "lab": home,
    "seen": json.dumps(seen)
    .replace(home.removesuffix("/data/" + os.environ["NAME"]), "LAB")
    .replace(port, "PORT"),
    "imported": plain.__imported__,
    "id": chancy.ID,
    "dice": seeded.DICE.random(),
    "teams": teams.__imported__,
    "hash": hash("order-1"),
}
with open(os.environ["STARTS"], "a") as starts:
    starts.write(json.dumps(start) + "\n")
HTTPServer(("127.0.0.1", int(port)), Handler).serve_forever()
