"""Reads the executor's ledger, and notices when it has been restored from an older copy.

The executor cannot notice that by itself, as an old folder holds a valid chain and a matching anchor. So the
gateway stores the furthest position it has seen, and asks with every read which record is there now.
"""

import secrets
from operator import attrgetter
from typing import Literal, TypeVar

from cyberguard import chain
from cyberguard.clock import Clock
from cyberguard.gateway.records import Log, Witnessed
from cyberguard.protocol import Attestation, Attested, ErrorReply, LedgerIncidents, Snapshot
from cyberguard.store import LogInvalid
from cyberguard.web.client import Client, NoAnswer

_ACTIONS_PER_PAGE = 100

Reading = TypeVar("Reading", bound=Attested)


class AuditError(Exception):
    def __init__(self, status: Literal["unavailable", "invalid"], reason: str) -> None:
        super().__init__(reason)
        self.status: Literal["unavailable", "invalid"] = status
        self.reason = reason


class Witness:
    def __init__(self, executor: Client, reader_token: str, log: Log, clock: Clock) -> None:
        self._executor = executor
        self._token = reader_token
        self._log = log
        self._clock = clock

    def position(self) -> chain.Position:
        seen = self._log.last("witnessed", Witnessed)
        return chain.Position(seen.length, seen.head) if seen else chain.GENESIS

    async def snapshot(
        self, incident_id: str, *, run_id: str | None = None, action_id: str | None = None
    ) -> Snapshot:
        """Read page by page, with every page as the ledger stood when the first was read."""
        path = f"/audit/incidents/{incident_id}/events"
        query = {"run_id": run_id, "action_id": action_id, "limit": _ACTIONS_PER_PAGE}
        whole = page = await self._read(Snapshot, path, **query)
        while page.next_after is not None:
            page = await self._read(Snapshot, path, **query, after=page.next_after, through=whole.ledger.length)
            if page.ledger.witness_reset or page.ledger.length < whole.ledger.length:
                raise AuditError("unavailable", "the ledger was restored from a backup while it was read")
            whole.events += page.events
            whole.actions += page.actions
        return Snapshot(whole.ledger, sorted(whole.events, key=attrgetter("sequence")), whole.actions)

    async def incidents(self, after: int) -> LedgerIncidents:
        return await self._read(LedgerIncidents, "/audit/incidents", after=after)

    async def _read(self, kind: type[Reading], path: str, **query: object) -> Reading:
        try:
            seen = self.position()
        except LogInvalid:
            seen = None  # there is no position to compare with; callers report the damaged evidence
        nonce = secrets.token_hex(16)
        query |= {"nonce": nonce, "witness": seen and seen.length, "witness_head": seen and seen.head}
        try:
            answer = await self._executor.request("GET", path, token=self._token, query=query)
            if answer.status == 503 and (refusal := answer.json(ErrorReply)).error == "ledger_invalid":
                raise AuditError("invalid", refusal.reason)
            reading = answer.ok(kind)
        except NoAnswer as error:
            raise AuditError("unavailable", f"the executor gave {error}") from None
        if reading.ledger.nonce != nonce:
            raise AuditError("unavailable", "the executor's reply answers another request")
        if seen is not None:
            self._witness(seen, reading.ledger)
        return reading

    def _witness(self, seen: chain.Position, ledger: Attestation) -> None:
        held = seen == chain.GENESIS or ledger.mac_at_witness == seen.head
        if not held and ledger.witness_reset is None:
            raise AuditError(
                "invalid",
                f"the ledger no longer holds record {seen.length} as it was witnessed, with MAC {seen.head}",
            )
        furthest = self.position()
        if ledger.length > furthest.length if held else furthest == seen:
            reset = None if held else ledger.witness_reset
            self._log.append(Witnessed(ledger.length, ledger.head, self._clock.now(), reset))
