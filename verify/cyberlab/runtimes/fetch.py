"""Requests to a service that are not recorded in the history: readiness probes, and downloads of evidence."""

import asyncio
import socket
from collections.abc import Callable
from contextlib import closing

from cyberlab.protocols.base import Reply, Unreadable
from cyberlab.protocols.http.codec import HttpCodec, whole_request
from cyberlab.runtimes.base import Service


def accepts(service: Service) -> bool:
    """A local connection is made or refused at once, so a timeout means a listener with a full backlog."""
    with socket.socket() as probe:
        probe.settimeout(0.05)
        try:
            probe.connect((service.host, service.port))
        except OSError as error:
            return isinstance(error, TimeoutError)
    return True


async def fetch(service: Service, request: bytes, sink: Callable[[bytes], object] = len) -> int:
    """Return the status of a whole reply, whose body went to `sink`, or raise `OSError`."""
    codec = HttpCodec(sink=sink)
    codec.delivered(whole_request(request))
    reader, writer = await asyncio.open_connection(service.host, service.port, ssl=service.tls)
    with closing(writer):
        writer.write(request)
        while True:
            for item in codec.from_callee(data := await reader.read(256 * 1024)):
                if isinstance(item, Unreadable):
                    raise OSError(f"the reply could not be read: {item}")
                if isinstance(item, Reply) and item.message:
                    return int(item.message.operation)
            if not data:
                raise OSError("the connection closed before the reply was whole")
