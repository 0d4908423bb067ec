"""A desk at which two clerks sell the last seat. The second comes a little later, and so finds it gone."""

import os
import threading
from contextlib import nullcontext
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.request import urlopen


def serve(answer):
    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            body = answer(self.path)
            self.send_response(200)
            self.end_headers()
            self.wfile.write(body)

        do_POST = do_GET

    ThreadingHTTPServer(("127.0.0.1", int(os.environ["PORT"])), Handler).serve_forever()


def store():
    booked = []
    serve(lambda path: (booked.append(path) or b"") if path == "/book" else b"" if booked else b"free")


def desk():
    def sell(lock):
        with lock:
            if urlopen(os.environ["STORE"] + "/free").read():
                urlopen(os.environ["STORE"] + "/book", b"").read()

    def both(path):
        lock = threading.Lock() if path == "/locked" else nullcontext()
        (first := threading.Thread(target=sell, args=[lock])).start()
        first.join(0.2)
        sell(lock)
        first.join()
        return b""

    serve(both)
