"""A counter that keeps what it was sent in a file, and a relay that calls it and says what it got."""

import json
import os
import ssl
from http.client import HTTPException
from http.server import BaseHTTPRequestHandler, HTTPServer, ThreadingHTTPServer
from pathlib import Path
from urllib.error import HTTPError
from urllib.request import urlopen


def serve(answer):
    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = json.dumps(answer(self.path)).encode()
            self.send_response(200)
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

    kind = HTTPServer if os.environ.get("ONE_AT_A_TIME") else ThreadingHTTPServer
    server = kind(("127.0.0.1", int(os.environ["PORT"])), Handler)
    if "CERT" in os.environ:
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(os.environ["CERT"], os.environ["KEY"])
        server.socket = context.wrap_socket(server.socket, server_side=True)
    server.serve_forever()


def counter():
    def add(path):
        with Path("seen").open("a") as seen:
            seen.write(f"{path}\n")
        return {"count": len(Path("seen").read_text().splitlines())}

    Path("seen").touch()
    serve(add)


def relay():
    def call(path):
        trust = ssl.create_default_context(cafile=os.environ["CA"]) if "CA" in os.environ else None
        try:
            with urlopen(os.environ["COUNTER"] + path, b"", timeout=60, context=trust) as reply:
                return {"got": json.load(reply)["count"]}
        except HTTPError as error:
            return {"got": f"status {error.code}"}
        except (OSError, HTTPException) as error:
            return {"got": "nothing", "why": repr(error)}

    serve(call)
