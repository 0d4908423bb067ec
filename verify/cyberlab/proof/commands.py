"""Runs `cyberlab` in a process of its own, so that it can be stopped in time and watched from outside."""

import asyncio
import sys
import tempfile
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from cyberlab.model.errors import CouldNotRun
from cyberlab.model.masking import Masker
from cyberlab.model.verdict import Verdict
from cyberlab.proof.errors import Disproved
from cyberlab.report.terminal import printable

LOG_LINES = 120
_GRACE = 60


@dataclass(frozen=True)
class Commands:
    environment: Mapping[str, str]
    masker: Masker

    async def must_pass(self, what: str, arguments: Sequence[str | Path], timeout: float) -> None:
        with tempfile.TemporaryFile("w+", encoding="utf-8", errors="replace") as log:
            code = await self._run(arguments, log.fileno(), timeout)
            if code == Verdict.PASSED.exit_code:
                return
            log.seek(0)
            lines = self.masker.text(log.read()).splitlines()
        tail = printable("\n".join(lines[-LOG_LINES:]))
        if code == Verdict.FAILED.exit_code:
            raise Disproved(f"{what} failed. Its log ends:\n{tail}")
        trouble = f"took over its {timeout:g} s" if code is None else f"is inconclusive (exit code {code})"
        raise CouldNotRun(f"{what} {trouble}. Its log ends:\n{tail}")

    async def _run(self, arguments: Sequence[str | Path], log: int, timeout: float) -> int | None:
        process = await asyncio.create_subprocess_exec(
            *(sys.executable, "-P", "-m", "cyberlab", *arguments),
            stdin=asyncio.subprocess.DEVNULL,
            stdout=log,
            stderr=log,
            env=self.environment,
            start_new_session=True,  # Ctrl-C reaches the proof alone, which passes it on once
        )
        try:
            return await asyncio.wait_for(process.wait(), timeout)
        except TimeoutError:
            return None
        finally:
            for end in (process.terminate, process.kill):
                with suppress(ProcessLookupError, TimeoutError):
                    end()
                    await asyncio.wait_for(process.wait(), _GRACE)
