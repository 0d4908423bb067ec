"""Turns a function that builds routes into a command that serves them.

Two modules that would load on first use are imported here. A lab that forks its services then loads them
once, which saves each start about 2 ms.
"""

import asyncio
import encodings.utf_8_sig  # noqa: F401
import os
import signal
import sqlite3
from collections.abc import Callable, Collection, Coroutine, Sequence
from functools import wraps
from pathlib import Path
from typing import Any

import click
import tornado.platform.asyncio  # noqa: F401
from tornado.httpserver import HTTPServer

from cyberguard.errors import Refusal
from cyberguard.settings import PREFIX, Settings
from cyberguard.store import FolderInUse
from cyberguard.web.handler import MAX_DRAINED, WRITE_TIMEOUT, application
from cyberguard.web.routes import Route

_IDLE_SECONDS = 60

Builder = Callable[..., Coroutine[Any, Any, Sequence[Route]]]


def service(name: str, *, port: int, secrets: Collection[str]) -> Callable[[Builder], click.Command]:
    """`secrets` are the only ones that the service may be given. The builder gets `Settings` first."""

    def decorate(build: Builder) -> click.Command:
        @click.command(name)
        @click.option("--host", default="127.0.0.1", show_default=True, help="The address to listen on.")
        @click.option("--port", type=click.IntRange(1, 65535), default=port, show_default=True)
        @click.option(
            "--secrets",
            "secrets_file",
            type=click.Path(exists=True, dir_okay=False, path_type=Path),
            help="A file of CYBERGUARD_NAME=value lines. Its settings are read, and this service's secrets.",
        )
        @wraps(build)
        def command(host: str, port: int, secrets_file: Path | None, **options: object) -> None:
            settings = Settings(os.environ, secrets, secrets_file)
            for overridden in settings.overridden:
                click.echo(
                    f"{PREFIX}{overridden} in the environment overrides the value in {secrets_file}", err=True
                )
            write_timeout = settings.seconds("WRITE_TIMEOUT_SECONDS", WRITE_TIMEOUT)
            try:
                asyncio.run(_serve(build(settings, **options), host, port, write_timeout))
            except (FolderInUse, OSError, Refusal, sqlite3.Error) as error:
                raise click.ClickException(f"cannot start: {error}") from None

        return command

    return decorate


async def _serve(
    routes: Coroutine[Any, Any, Sequence[Route]], host: str, port: int, write_timeout: float
) -> None:
    server = HTTPServer(
        application(await routes, write_timeout),
        max_body_size=MAX_DRAINED,
        idle_connection_timeout=_IDLE_SECONDS,
        body_timeout=_IDLE_SECONDS,
    )
    try:
        server.listen(port, host)
    except OSError as error:
        raise click.ClickException(f"cannot listen on {host}, port {port}: {error.strerror}") from None
    print(f"listening on http://{host}:{port}", flush=True)
    stop = asyncio.Event()
    for number in (signal.SIGINT, signal.SIGTERM):
        asyncio.get_running_loop().add_signal_handler(number, stop.set)
    await stop.wait()
    server.stop()
    await server.close_all_connections()
