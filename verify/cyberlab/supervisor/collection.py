"""Writes what the lab leaves behind: the services' evidence and their logs."""

import asyncio
from collections.abc import Callable, Mapping
from pathlib import Path

from cyberlab.rpc.calls import Collect, Collected
from cyberlab.runtimes.fetch import fetch
from cyberlab.runtimes.service import ProcessService
from cyberlab.system import checksums


async def collect(
    call: Collect, services: Mapping[str, ProcessService], folder: Path, now: Callable[[], float]
) -> Collected:
    statuses, problems = {}, {}
    (folder / "logs").mkdir(parents=True)
    for name, download in call.evidence.items():
        try:
            with (folder / name).open("wb") as file:
                async with asyncio.timeout(download.timeout):
                    statuses[name] = await fetch(services[download.service], download.request, file.write)
            if statuses[name] != 200:
                raise OSError(f"{download.service} answered {statuses[name]}")
        except OSError as error:
            problems[name] = str(error) or f"{download.service} did not answer in time"
            (folder / name).unlink(missing_ok=True)
    for name, service in services.items():
        if service.has_started or bytes(service.log):
            (folder / "logs" / f"{name}.log").write_bytes(bytes(service.log))
    times = {name: service.log.times(now()) for name, service in services.items()}
    return Collected(str(folder), checksums.of_folder(folder), statuses, problems, times)
