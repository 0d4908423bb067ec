"""The protocol of a port that has none, between real sockets."""

import asyncio
import socket
import struct
from types import SimpleNamespace

import pytest

from cyberlab.proxy.recognition import recognise

CASES = {
    "http": (b"POST /orders HTTP/1.1\r\n", b"", "http"),
    "grpc": (b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n", b"", "http"),
    "postgres": (struct.pack(">II", 8, 80877103), b"", "postgres"),
    "redis": (b"*1\r\n$4\r\nPING\r\n", b"", "redis"),
    "amqp": (b"AMQP\0\0\x09\x01", b"", "amqp"),
    "tls": (b"\x16\x03\x01\x02\0\x01", b"", "tcp"),
    "the callee speaks first": (None, b"220 ready\r\n", "tcp"),
    "the caller only probes": (b"", b"", None),
}


@pytest.mark.parametrize(("first", "greeting", "protocol"), CASES.values(), ids=CASES)
def test_the_first_bytes_name_it_and_stay_unread(first, greeting, protocol):
    async def greet(reader, writer):
        writer.write(greeting)
        await reader.read()
        writer.close()

    async def named(accepted):
        async with await asyncio.start_server(greet, "127.0.0.1", 0) as server:
            callee = SimpleNamespace(host="127.0.0.1", port=server.sockets[0].getsockname()[1])
            return await asyncio.wait_for(recognise(accepted, callee), 30)

    caller, accepted = socket.socketpair()
    with caller, accepted:
        if first is not None:
            caller.sendall(first)
            caller.shutdown(socket.SHUT_WR)
        assert asyncio.run(named(accepted)) == protocol
        assert first is None or accepted.recv(256) == first
