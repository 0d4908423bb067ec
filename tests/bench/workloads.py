"""The programs under `commands`: `workloads.py NAME ADDRESS SIZE`. Each checks what it gets.

Each imports its own client library, so that none pays for the others'.
"""

import os
import secrets
import socket
import sys
import time
from pathlib import Path
from urllib.parse import urlsplit
from urllib.request import Request, build_opener, urlopen

OUTSIDE = "api.stand-in.example"


def statements(url, size):
    import psycopg

    with psycopg.connect(url) as db:
        db.execute("CREATE TABLE t (n int)")
        db.cursor().executemany("INSERT INTO t VALUES (%s)", [(n,) for n in range(size)])
        for n in range(size):
            assert db.execute("INSERT INTO t VALUES (%s)", [n]).rowcount == 1


def rows(url, size):
    import psycopg

    with psycopg.connect(url) as db:
        assert db.execute("SELECT n, 'row ' || n FROM generate_series(1, %s) n", [size]).rowcount == size


def pipeline(url, size):
    import redis

    batch = redis.Redis.from_url(url).pipeline(transaction=False)
    for _ in range(size):
        batch.incr("n")
    assert batch.execute()[-1] == size


def long_list(url, size):
    import redis

    store = redis.Redis.from_url(url)
    store.rpush("items", *range(size))
    assert len(store.lrange("items", 0, -1)) == size


def turns(url, size):
    with _connect(url) as redis, redis.makefile() as answers:
        for n in range(size):
            redis.sendall(b"INCR n\r\n")
            assert answers.readline() == f":{n + 1}\n"


def half_closed(url, size):
    with _connect(url) as redis, redis.makefile() as answers:
        redis.sendall(b"INCR n\r\n" * size)
        redis.shutdown(socket.SHUT_WR)
        assert answers.readlines()[-1] == f":{size}\n"


def jobs(url, size):
    import pika

    channel = pika.BlockingConnection(pika.URLParameters(url)).channel()
    channel.queue_declare("jobs")
    for n in range(size):
        channel.basic_publish("", "jobs", str(n))
    for n, (delivery, _, body) in zip(range(size), channel.consume("jobs"), strict=False):
        assert int(body) == n
        channel.basic_ack(delivery.delivery_tag)
    channel.connection.close()


def calls(url, size):
    import grpc

    read = grpc.insecure_channel(urlsplit(url).netloc).unary_unary("/etcdserverpb.KV/Range")
    assert all(call.result() for call in [read.future(b"\x0a\x03key") for _ in range(size)])


def chat(url, size):
    import websocket

    peer = websocket.create_connection(url.replace("http", "ws"))
    for n in range(size):
        peer.send(f"hi {n}")
        assert peer.recv() == f"HI {n}"


def upload(url, megabytes):
    body = os.urandom(megabytes * 1_000_000)
    assert urlopen(url, body).read() == body


def connections(url, size):
    callers = [_connect(url) for _ in range(size)]
    for caller in callers:
        caller.sendall(b"GET /step/start HTTP/1.1\r\n\r\n")
    assert all(caller.recv(1024).startswith(b"HTTP/1.1 200") for caller in callers)


def outside(url, size):
    """The lab's variables lead it to the stand-in."""
    assert "https_proxy" in os.environ
    opener = build_opener()
    for n in range(size):
        assert opener.open(f"https://{OUTSIDE}/step/{n}").read()


def tokens(url, size):
    for _ in range(size):
        assert urlopen(Request(url, headers={"Authorization": f"Bearer sk_{secrets.token_urlsafe()}"})).read()


def files(port, size):
    """This one is a service. It syncs half of its files, and all of their names, before it listens."""
    for n in range(size):
        with Path(str(n)).open("wb", buffering=0) as file:
            file.write(b"lost" if n % 2 else b"synced")
            if not n % 2:
                os.fsync(file)
    os.fsync(os.open(".", os.O_RDONLY))
    with socket.create_server(("127.0.0.1", int(port))):
        time.sleep(600)


def _connect(url):
    return socket.create_connection((urlsplit(url).hostname, urlsplit(url).port))


if __name__ == "__main__":
    globals()[sys.argv[1]](sys.argv[2], int(sys.argv[3]))
