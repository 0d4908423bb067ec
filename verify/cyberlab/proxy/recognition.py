"""Finds out what is spoken on a port that has no `protocol`, from the first bytes that it carries."""

import asyncio
import socket
from contextlib import suppress

from cyberlab import protocols
from cyberlab.runtimes.base import Service

_ENOUGH = 16
_REST_COMES_WITHIN = 0.05
_SILENT_FOR = 0.1
"""Seconds after which a caller that has sent nothing may be waiting for a greeting."""


async def recognise(caller: socket.socket, callee: Service) -> str | None:
    """Name the protocol, unless the caller leaves without a word. None of its bytes are taken."""
    speaking, greeting = asyncio.create_task(_first_bytes(caller)), asyncio.create_task(_greeting(callee))
    try:
        await asyncio.wait([speaking, greeting], return_when=asyncio.FIRST_COMPLETED)
        if not speaking.done():
            return "tcp" if greeting.result() else None
    finally:
        speaking.cancel()
        greeting.cancel()
        await asyncio.gather(speaking, greeting, return_exceptions=True)
    return (protocols.recognise(first) or "tcp") if (first := speaking.result()) else None


async def _first_bytes(caller: socket.socket) -> bytes:
    loop, is_readable = asyncio.get_running_loop(), asyncio.Event()
    loop.add_reader(caller, is_readable.set)
    try:
        await is_readable.wait()
    finally:
        loop.remove_reader(caller)
    with suppress(OSError):
        first = caller.recv(256, socket.MSG_PEEK)
        if 0 < len(first) < _ENOUGH and not protocols.recognise(first):
            await asyncio.sleep(_REST_COMES_WITHIN)
        return caller.recv(256, socket.MSG_PEEK)
    return b""


async def _greeting(callee: Service) -> bytes:
    """Return what the callee says unasked, or nothing when it closes a silent connection."""
    await asyncio.sleep(_SILENT_FOR)
    loop = asyncio.get_running_loop()
    with socket.socket() as probe, suppress(OSError):
        probe.setblocking(False)
        await loop.sock_connect(probe, (callee.host, callee.port))
        return await loop.sock_recv(probe, 64 * 1024)  # what is left unread would reset the connection
    return b""
