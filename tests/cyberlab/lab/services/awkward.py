"""Services that hide their traffic or their processes, and a caller that sends what it is told to."""

import json
import os
import socket
import sys
import time
from contextlib import suppress
from pathlib import Path
from socketserver import StreamRequestHandler, ThreadingTCPServer
from urllib.parse import urlsplit

OK = b"HTTP/1.0 200 OK\r\n\r\n"
REPLIES = {
    b"/stream": b"HTTP/1.0 200 OK\r\nContent-Type: text/event-stream\r\n\r\ndata: hello\n\n",
    b"/upgrade": b"HTTP/1.1 101 Switching Protocols\r\nUpgrade: h2c\r\n\r\n",
    b"/halting": b" and the rest",
    b"/brotli": b"HTTP/1.0 200 OK\r\nContent-Encoding: br\r\n\r\n\x8b\x00\x80{}\x03",
}


def note(text):
    with Path("seen").open("a") as seen:
        seen.write(f"{text}\n")


class Handler(StreamRequestHandler):
    def handle(self):
        self.wfile.write(os.environ.get("GREETING", "").encode())
        first = self.rfile.readline()
        if not first.endswith(b" HTTP/1.1\r\n"):
            self.wfile.write(b"done\n")
            return
        while self.rfile.readline().strip():
            pass
        path = first.split()[1]
        self.wfile.write(b"HTTP/1.0 200 OK\r\n\r\nhalf" * (path == b"/halting"))
        while path in (b"/patient", b"/halting") and not Path("go").exists():
            time.sleep(0.005)
        time.sleep(2.2 * (path == b"/slow"))
        try:
            note(path.decode())
        except OSError:
            self.wfile.write(b"HTTP/1.0 507 Insufficient Storage\r\n\r\n")
            return
        self.wfile.write(REPLIES.get(path, OK))
        if path in (b"/stream", b"/upgrade"):
            rest = self.rfile.read()
            note("the caller left")
            self.wfile.write(rest.upper())


def server():
    ThreadingTCPServer.allow_reuse_address = True
    ThreadingTCPServer(("127.0.0.1", int(os.environ["PORT"])), Handler).serve_forever()


def daemon():
    """The server is a grandchild in a session of its own, whose parent has gone."""
    if not os.fork():
        os.setsid()
        if not os.fork():
            server()
        os._exit(0)
    time.sleep(600)


def announcer():
    """It is called back through its link as soon as it listens, long before the lab's next probe."""
    time.sleep(0.5)
    with socket.create_server(("127.0.0.1", int(os.environ["PORT"]))) as listener:
        talk(os.environ["SERVER"], ["POST /hello HTTP/1.1\r\n\r\n", "<all"])
        note(talk(os.environ["SELF"], []) or "called back")
        while True:
            with listener.accept()[0] as connection, suppress(OSError):
                connection.recv(999)
                connection.sendall(OK)


def talk(url, steps):
    """Send each step, except `<some` and `<all`, which read, and `<half-close`. Return what came."""
    got = b""
    try:
        with socket.create_connection(("127.0.0.1", urlsplit(url).port), 30) as connection:
            for step in steps:
                if step == "<half-close":
                    connection.shutdown(socket.SHUT_WR)
                elif step in ("<some", "<all"):
                    got += connection.recv(9999, socket.MSG_WAITALL * (step == "<all"))
                else:
                    connection.sendall(step.encode())
    except OSError as error:
        return type(error).__name__
    return got.decode("latin-1")


if __name__ == "__main__":
    print(talk(sys.argv[1], json.load(sys.stdin)))
