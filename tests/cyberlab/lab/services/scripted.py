"""A caller and a callee that follow a script, on the standard library's HTTP, and log all that they see."""

import json
import os
import random
import socket
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from http.client import HTTPException, HTTPResponse, IncompleteRead
from http.server import BaseHTTPRequestHandler, HTTPServer, ThreadingHTTPServer
from io import BufferedReader
from itertools import count
from pathlib import Path
from types import SimpleNamespace
from urllib.parse import urlsplit


def folder():
    return Path(os.environ["FOLDER"])


def log(what, path, value=None):
    with (folder() / "log").open("a") as file:
        file.write(json.dumps([what, path, value]) + "\n")


def await_log(what, path):
    deadline = time.monotonic() + 30
    while f'["{what}", "{path}"' not in (folder() / "log").read_text():
        assert time.monotonic() < deadline, (what, path)
        time.sleep(0.002)


def chunked(body):
    parts = [body[at : at + 7] for at in range(0, len(body), 7)]
    return b"".join(b"%x\r\n%b\r\n" % (len(part), part) for part in parts)


def serve(kind, answer):
    handler = type("Handler", (BaseHTTPRequestHandler,), {"do_POST": answer, "protocol_version": "HTTP/1.1"})
    handler.disable_nagle_algorithm, kind.request_queue_size = True, 64
    kind(("127.0.0.1", int(os.environ["PORT"])), handler).serve_forever()


def callee():
    script, serial = json.loads((folder() / "script").read_text()), count(1)
    requests = {each["path"]: each for batches in script["callers"] for batch in batches for each in batch}

    def answer(handler):
        request, body = requests[handler.path], handler.rfile.read(int(handler.headers["Content-Length"] or 0))
        while handler.headers["Transfer-Encoding"] and (size := int(handler.rfile.readline(), 16)) >= 0:
            body += handler.rfile.read(size + 2)[:-2]
            if not size:
                break
        log("received", handler.path, body.decode())
        if request["then"] == "leave":
            await_log("left", handler.path)
        text, framing = b"reply %d to %b" % (next(serial), handler.path.encode()), request["reply"]
        handler.close_connection = framing not in ("length", "chunks")
        if framing == "none":
            return
        log("answered", handler.path, [request["status"], text.decode(), framing not in ("cut", "stream")])
        reply = b"HTTP/1.1 %d Fine\r\n" % request["status"] + {
            "length": b"Content-Length: %d\r\n\r\n%b" % (len(text), text),
            "last": b"Connection: close\r\nContent-Length: %d\r\n\r\n%b" % (len(text), text),
            "cut": b"Content-Length: 999\r\n\r\n" + text,
            "unframed": b"\r\n" + text,
            "chunks": b"Transfer-Encoding: chunked\r\n\r\n%b0\r\n\r\n" % chunked(text),
            "stream": b"Content-Type: text/event-stream\r\nTransfer-Encoding: chunked\r\n\r\n%x\r\n%b\r\n"
            % (len(text), text),
        }[framing]  # fmt: skip
        if request["slow"] and framing != "stream":
            cut = random.Random(handler.path).randrange(len(reply))
            handler.wfile.write(reply[:cut])
            time.sleep(0.01)
            reply = reply[cut:]
        handler.wfile.write(reply)
        if framing == "stream":
            handler.rfile.read()

    serve(HTTPServer if script["one_at_a_time"] else ThreadingHTTPServer, answer)


class Shared(BufferedReader):
    """Each reply would close the file that the next is read from."""

    def close(self):
        pass


def composed(request):
    body, start = request["body"].encode(), f"POST {request['path']} HTTP/1.1\r\n".encode()
    if request["chunked"]:
        return start + b"Transfer-Encoding: chunked\r\n\r\n%b0\r\n\r\n" % chunked(body)
    return start + b"Content-Length: %d\r\n\r\n%b" % (len(body), body)


def read_reply(file, path):
    """Say whether the connection can be used again."""
    reply = HTTPResponse(SimpleNamespace(makefile=lambda _: file))
    with suppress(HTTPException, ConnectionError):
        reply.begin()
        try:
            is_whole = reply.headers["Content-Type"] != "text/event-stream"
            text = reply.read() if is_whole else reply.read1()
        except IncompleteRead as cut:
            text, is_whole = cut.partial, False
        log("got", path, [reply.status, text.decode(), is_whole])
        return is_whole and not reply.will_close
    return False


def converse(batches):
    url = urlsplit(os.environ["CALLEE"])
    while batches:
        with socket.create_connection((url.hostname, url.port), 30) as connection:
            file, goes_on = Shared(socket.SocketIO(connection, "rb")), True
            while batches and goes_on:
                *_, last = batch = batches.pop(0)
                for request in batch:
                    log("sent", request["path"], request["body"])
                connection.sendall(b"".join(map(composed, batch)))
                if last["then"] == "half-close":
                    connection.shutdown(socket.SHUT_WR)
                elif last["then"] == "leave":
                    await_log("received", last["path"])
                    break
                goes_on = all(read_reply(file, each["path"]) for each in batch) and last["then"] == "keep"
        log("left", last["path"])


def caller():
    def run(handler):
        with ThreadPoolExecutor(8) as pool:
            list(pool.map(converse, json.loads((folder() / "script").read_text())["callers"]))
        handler.wfile.write(b"HTTP/1.1 204 No Content\r\n\r\n")

    serve(ThreadingHTTPServer, run)
