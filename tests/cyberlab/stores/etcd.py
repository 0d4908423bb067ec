"""Two gRPC libraries as clients of etcd: `etcd.py NAME URL`. Each prints what it saw."""

import asyncio
import sys
from pathlib import Path
from urllib.parse import urlsplit

PUT, RANGE = "/etcdserverpb.KV/Put", "/etcdserverpb.KV/Range"


def message(*texts):
    return b"".join(bytes([number << 3 | 2, len(text)]) + text for number, text in enumerate(texts, 1))


def channel(url, authority=None):
    import grpc

    if authority:
        trust = grpc.ssl_channel_credentials(Path(authority).read_bytes())
        return grpc.secure_channel(urlsplit(url).netloc, trust)
    return grpc.insecure_channel(urlsplit(url).netloc)


def put(url, key, authority=None):
    import grpc

    try:
        channel(url, authority).unary_unary(PUT)(message(key.encode(), b"1"), timeout=10)
        print("OK")
    except grpc.RpcError as error:
        print(error.code().name)


def put_with_grpclib(url, key):
    from grpclib.client import Channel, UnaryUnaryMethod
    from grpclib.encoding.base import CodecBase

    class AsTheyAre(CodecBase):
        __content_subtype__ = "proto"
        encode = decode = staticmethod(lambda data, kind: data)

    async def call():
        async with Channel("127.0.0.1", urlsplit(url).port, codec=AsTheyAre()) as etcd:
            await UnaryUnaryMethod(etcd, PUT, bytes, bytes)(message(key.encode(), b"1"))

    asyncio.run(call())
    print("OK")


def watch(url, key):
    """Put a key twice while watching it, all on one connection."""
    import grpc

    etcd = channel(url)
    events = etcd.stream_stream("/etcdserverpb.Watch/Watch")(iter([message(message(key.encode()))]), timeout=10)
    try:
        next(events)
        for value in (b"first", b"second"):
            etcd.unary_unary(PUT)(message(key.encode(), value))
            print(value in next(events))
    except grpc.RpcError as error:
        print(error.code().name)


def overtake(url):
    """Read while a write is under way on the same connection."""
    etcd = channel(url)
    read = etcd.unary_unary(RANGE)
    read(message(b"slow"))
    written = etcd.unary_unary(PUT).future(message(b"slow", b"value"))
    print(b"value" in read(message(b"slow")), written.done(), bool(written.result()))


def log_in(url, *password):
    import grpc

    try:
        channel(url).unary_unary("/etcdserverpb.Auth/Authenticate")(
            message(b"root", "-".join(password).encode())
        )
    except grpc.RpcError as error:
        print(error.code().name)


if __name__ == "__main__":
    globals()[sys.argv[1]](*sys.argv[2:])
