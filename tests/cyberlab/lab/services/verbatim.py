"""Both ends of raw conversations. Each end compares every byte that it gets with what the other sent."""

import gzip
import json
import os
import socket
import ssl
import sys
from urllib.parse import urlsplit

ZIPPED = gzip.compress(b'{"zipped": true}', mtime=0)
LARGE = bytes(range(256)) * 8192
OK = b"HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\nok"
CLOSE = b""

# What one connection carries: requests and their replies. After the last, CLOSE is the server hanging up.
CONVERSATIONS = {
    "keep-alive": [(b"GET /keep/%d HTTP/1.1\r\nHost: a\r\n\r\n" % n, OK) for n in range(3)],
    "HTTP/1.0": [(b"GET /old HTTP/1.0\r\n\r\n", b"HTTP/1.0 200 OK\r\n\r\nup to the close"), CLOSE],
    "HTTP/1.0 kept alive": [
        (
            b"GET /old/%d HTTP/1.0\r\nConnection: Keep-Alive\r\n\r\n" % n,
            b"HTTP/1.0 200 OK\r\nConnection: Keep-Alive\r\nContent-Length: 0\r\n\r\n",
        )
        for n in range(2)
    ],
    "asked to close": [(b"GET /close HTTP/1.1\r\nConnection: close\r\n\r\n", OK), CLOSE],
    "chunked": [
        (
            b"POST /chunks HTTP/1.1\r\nTransfer-Encoding: chunked\r\n\r\n2;x=y\r\nab\r\n1\r\nc\r\n0\r\n\r\n",
            b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\nA\r\n0123456789\r\n0\r\nX-Sum: 1\r\n\r\n",
        ),
        (b"GET /after-chunks HTTP/1.1\r\n\r\n", OK),
    ],
    "compressed": [
        (
            b"POST /zip HTTP/1.1\r\nContent-Encoding: gzip\r\nContent-Length: %d\r\n\r\n%b"
            % (len(ZIPPED), ZIPPED),
            b"HTTP/1.1 200 OK\r\nContent-Encoding: gzip\r\nContent-Length: %d\r\n\r\n%b"
            % (len(ZIPPED), ZIPPED),
        )
    ],
    "repeated headers": [
        (
            b"GET /a%2Fb?x=1&x=2 HTTP/1.1\r\nX-One: 1\r\nx-ONE:2\r\nX-Latin: \xe9\r\n\r\n",
            b"HTTP/1.1 299 Odd\r\nSet-Cookie: a=1\r\nSet-Cookie: b=2\r\ncontent-length: 0\r\n\r\n",
        )
    ],
    "no body": [
        (b"HEAD /head HTTP/1.1\r\n\r\n", b"HTTP/1.1 200 OK\r\nContent-Length: 500\r\n\r\n"),
        (b"DELETE /gone HTTP/1.1\r\n\r\n", b"HTTP/1.1 204 No Content\r\n\r\n"),
        (b"GET /same HTTP/1.1\r\n\r\n", b"HTTP/1.1 304 Not Modified\r\nContent-Length: 9\r\n\r\n"),
        (b"GET /after-none HTTP/1.1\r\n\r\n", OK),
    ],
    "interim reply": [(b"GET /hints HTTP/1.1\r\n\r\n", b"HTTP/1.1 103 Early Hints\r\nLink: </a>\r\n\r\n" + OK)],
    "large": [
        (
            b"PUT /large HTTP/1.1\r\nContent-Length: %d\r\n\r\n%b" % (len(LARGE), LARGE),
            b"HTTP/1.1 200 OK\r\nContent-Length: %d\r\n\r\n%b" % (len(LARGE), LARGE),
        )
    ],
}


def server():
    pairs = {pair[0].partition(b"\n")[0]: pair for pairs in CONVERSATIONS.values() for pair in pairs if pair}
    last = [each[-2][0] for each in CONVERSATIONS.values() if each[-1] is CLOSE]
    listener = socket.create_server(("127.0.0.1", int(os.environ["PORT"])))
    if os.environ["TLS"] == "true":
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(os.environ["CERT"], os.environ["KEY"])
        listener = context.wrap_socket(listener, server_side=True)
    while True:
        try:
            connection, _ = listener.accept()
        except OSError:  # the readiness probe speaks no TLS
            continue
        with connection, connection.makefile("rb") as incoming:
            while first := incoming.readline():
                request, reply = pairs[first.rstrip(b"\n")]
                is_intact = first + incoming.read(len(request) - len(first)) == request
                connection.sendall(reply if is_intact else b"HTTP/1.0 400 Changed\r\n\r\n")
                if not is_intact or request in last:
                    break


def is_intact(url, conversation):
    connection = socket.create_connection((url.hostname, url.port), timeout=30)
    if url.scheme == "https":
        trust = ssl.create_default_context(cafile=os.environ["CA"])
        connection = trust.wrap_socket(connection, server_hostname=url.hostname)
    with connection, connection.makefile("rb") as incoming:
        for request, reply in filter(None, conversation):
            connection.sendall(request)
            if incoming.read(len(reply)) != reply:
                return False
        return conversation[-1] is not CLOSE or incoming.read() == b""


if __name__ == "__main__":
    print(json.dumps({name: is_intact(urlsplit(sys.argv[1]), each) for name, each in CONVERSATIONS.items()}))
