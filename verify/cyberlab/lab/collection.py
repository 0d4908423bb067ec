"""Writes what the lab leaves behind: the services' evidence, their logs, and checksums of both."""

import asyncio
from collections.abc import Mapping
from pathlib import Path

from cyberlab import checksums
from cyberlab.errors import CouldNotRun
from cyberlab.lab import client, wire
from cyberlab.lab.messages import Collect, Collected, Http
from cyberlab.lab.service import Service
from cyberlab.masking import Masker

_OVERLAP = 8192


async def collect(call: Collect, services: Mapping[str, Service], folder: Path) -> Collected:
    masker, collected = Masker(call.secrets), Collected(str(folder), {}, {})
    (folder / "logs").mkdir(parents=True)
    for name, request in call.evidence.items():
        try:
            collected.statuses[name] = status = await _download(
                request, services[request.service], folder / name, masker
            )
            if status != 200:
                raise CouldNotRun(f"{request.service} answered {status}")
        except (CouldNotRun, *wire.BROKEN) as error:
            collected.problems[name] = str(error) or f"{request.service} did not answer in time"
            (folder / name).unlink(missing_ok=True)
    for name, service in services.items():
        if service.has_started or bytes(service.log):
            (folder / "logs" / f"{name}.log").write_bytes(masker.mask(bytes(service.log)))
    checksums.write(folder)
    return collected


async def _download(request: Http, service: Service, path: Path, masker: Masker) -> int:
    """Masking would break a chain or a digest, so evidence that holds a secret is not kept at all."""
    message = client.compose(request, service)
    async with asyncio.timeout(request.timeout), service.endpoint.line() as line:
        await line.send(message.raw)
        reply = await wire.read_response_head(line.reader)
        with path.open("wb") as file:
            recent = b""
            async for _, data in wire.pieces(line.reader, reply, message.method):
                recent = recent[-_OVERLAP:] + data
                if secret := masker.found_in(recent):
                    raise CouldNotRun(f"it holds the secret `{secret}`")
                file.write(data)
    return reply.status or 0
