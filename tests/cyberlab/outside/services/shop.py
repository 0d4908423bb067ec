"""A shop that charges cards at a fixed host, and a stand-in for that host. Neither knows of the lab's proxy."""

import os
import ssl
import urllib.request
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def reply(self, text):
        self.send_response(200)
        self.send_header("Content-Length", str(len(text)))
        self.end_headers()
        self.wfile.write(text.encode())


class StandIn(Handler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        with Path("seen").open("a") as seen:
            print(self.headers["Host"], self.path, len(body), file=seen)
        self.reply(f"{os.environ['NAME']} {self.path}")

    def do_GET(self):
        if "Upgrade" not in self.headers:
            self.reply("up")
            return
        self.wfile.write(b"HTTP/1.1 101 Switching\r\nConnection: upgrade\r\nUpgrade: websocket\r\n\r\n")
        self.wfile.write(b"\x81\x02" + self.rfile.read(8)[-2:])  # echoes one short frame


class Shop(Handler):
    def do_POST(self):
        for _ in range(2):
            with suppress(OSError), urllib.request.urlopen(os.environ["CHARGE_AT"], b"5", timeout=10):
                break
        self.reply("done")


def serve(handler):
    server = ThreadingHTTPServer(("127.0.0.1", int(os.environ["PORT"])), handler)
    if "CERT" in os.environ:
        tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        tls.load_cert_chain(os.environ["CERT"], os.environ["KEY"])
        server.socket = tls.wrap_socket(server.socket, server_side=True)
    server.serve_forever()


def stand_in():
    serve(StandIn)


def shop():
    serve(Shop)
