"""The process inside the lab. When its input closes, however the runner went, it leaves nothing behind.

Usage: `python -m cyberlab.supervisor ARTIFACTS [--unsealed]` serves one stream, on standard input and output.
The flag says that programs do not hide their memory, so that only Landlock can keep services apart.
`python -m cyberlab.supervisor --shared` serves each socket that is sent to its standard input.
"""

import asyncio
import os
import shutil
import signal
import socket
import sys
import tempfile
from contextlib import suppress
from pathlib import Path

from cyberlab.model.errors import CouldNotRun
from cyberlab.supervisor.server import Supervisor
from cyberlab.system import landlock, linux


async def _serve_standard_streams(supervisor: Supervisor) -> None:
    loop, reader = asyncio.get_running_loop(), asyncio.StreamReader()
    await loop.connect_read_pipe(lambda: asyncio.StreamReaderProtocol(reader), sys.stdin)
    output, _ = await loop.connect_write_pipe(asyncio.Protocol, sys.stdout)
    await supervisor.serve(reader, output)


async def _serve_sockets(supervisor: Supervisor) -> None:
    loop, control = asyncio.get_running_loop(), socket.socket(fileno=0)
    arrivals: asyncio.Queue[list[int]] = asyncio.Queue()
    loop.add_reader(control, lambda: arrivals.put_nowait(socket.recv_fds(control, 1, 1)[1]))

    async def serve(descriptor: int) -> None:
        reader, writer = await asyncio.open_connection(sock=socket.socket(fileno=descriptor))
        with suppress(ConnectionError):
            await supervisor.serve(reader, writer.transport)
        writer.close()

    async with asyncio.TaskGroup() as group:
        streams = []
        while descriptors := await arrivals.get():
            streams.append(group.create_task(serve(*descriptors)))
        loop.remove_reader(control)
        for stream in streams:
            stream.cancel()


async def _supervise(state: Path) -> None:
    is_shared = sys.argv[1] == "--shared"
    supervisor = Supervisor(state, state / "artifacts" if is_shared else Path(sys.argv[1]))
    serving = asyncio.create_task((_serve_sockets if is_shared else _serve_standard_streams)(supervisor))
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        asyncio.get_running_loop().add_signal_handler(number, serving.cancel)
    try:
        with suppress(asyncio.CancelledError):
            await serving
    finally:
        supervisor.shut_down()


def main() -> None:
    linux.hide_memory()
    if "--unsealed" in sys.argv[2:] and not landlock.is_usable():
        sys.exit(
            "a traced service could read the others' secrets, because this engine offers no Landlock. "
            "That takes Linux 5.19 or later with Landlock enabled. Use such an engine, or -c local."
        )
    bytes(1 << 20)  # once it has freed a block this large, glibc stops mapping fresh pages for each socket read
    state = Path(tempfile.mkdtemp(prefix="cyberlab-"))
    try:
        asyncio.run(_supervise(state))
    except* CouldNotRun as errors:
        print(errors.exceptions[0], file=sys.stderr)
        raise SystemExit(1) from None
    finally:
        shutil.rmtree(state, ignore_errors=True)
    os._exit(0)  # the runner waits for this, and has no use for the interpreter's own clean-up


if __name__ == "__main__":
    main()
