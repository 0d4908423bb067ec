"""Forwards the spool to the gateway, in order and at least once. The gateway takes each record only once."""

import asyncio
import secrets

from cyberguard.alerts import Acknowledgement, Delivery, Occurrence
from cyberguard.bridge.spool import SetAside, Spool
from cyberguard.errors import Unavailable
from cyberguard.output import print_line
from cyberguard.web.client import Client, NoAnswer

_FIRST_PAUSE = 0.05
_LONGEST_PAUSE = 2.0

# These statuses mean that the content is bad. A wrong token or address can be fixed, so those are retried.
_PERMANENT_STATUSES = (400, 413, 422)


class Forwarder:
    def __init__(self, spool: Spool, gateway: Client, token: str) -> None:
        self._spool = spool
        self._gateway = gateway
        self._token = token
        self._woken = asyncio.Event()
        self._task = asyncio.create_task(self._run())
        self.trouble: str | None = None

    def wake(self) -> None:
        self._woken.set()

    async def _run(self) -> None:
        pause = _FIRST_PAUSE
        while True:
            self._woken.clear()
            try:
                while (batch := self._spool.next_batch()).occurrences:
                    self._spool.checkpoint(batch, await self._deliver(batch.occurrences))
            except (NoAnswer, Unavailable) as error:
                self._report(f"the gateway gave {error}" if isinstance(error, NoAnswer) else error.reason)
                await asyncio.sleep(pause)
                pause = min(pause * 2, _LONGEST_PAUSE)
            else:
                self.trouble, pause = None, _FIRST_PAUSE
                await self._woken.wait()

    async def _deliver(self, occurrences: list[Occurrence]) -> list[SetAside]:
        delivery = Delivery(secrets.token_hex(16), occurrences)
        answer = await self._gateway.request("POST", "/alerts", token=self._token, json=delivery)
        if answer.status in _PERMANENT_STATUSES:
            if half := len(occurrences) // 2:
                return await self._deliver(occurrences[:half]) + await self._deliver(occurrences[half:])
            return [
                SetAside(occurrences[0], f"http_{answer.status}", answer.data[:1000].decode(errors="replace"))
            ]
        acknowledgement = answer.ok(Acknowledgement)
        if acknowledgement.nonce != delivery.nonce:
            raise NoAnswer("the answer to another delivery")
        declined = {each.incident_id: each for each in acknowledgement.declined}
        return [
            SetAside(occurrence, why.error, why.reason)
            for occurrence in occurrences
            if (why := declined.get(occurrence.incident_id))
        ]

    def _report(self, trouble: str) -> None:
        if trouble != self.trouble:
            print_line(f"cannot forward, and will keep trying: {trouble}")
        self.trouble = trouble
