"""Turns a function that builds routes into a command that serves them.

Two modules that would load on first use are imported here, so that a forked service has them already.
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
from cyberguard.settings import Settings
from cyberguard.store import FolderInUse
from cyberguard.web.handler import MAX_DRAINED, application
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
            help="A file from `cyberguard init-secrets`; only this service's own secrets are read.",
        )
        @wraps(build)
        def command(host: str, port: int, secrets_file: Path | None, **options: object) -> None:
            try:
                asyncio.run(_serve(build(Settings(os.environ, secrets, secrets_file), **options), host, port))
            except (FolderInUse, OSError, Refusal, sqlite3.Error) as error:
                raise click.ClickException(f"cannot start: {error}") from None

        return command

    return decorate


async def _serve(routes: Coroutine[Any, Any, Sequence[Route]], host: str, port: int) -> None:
    server = HTTPServer(
        application(await routes),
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
