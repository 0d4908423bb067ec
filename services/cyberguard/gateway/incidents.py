"""Lists and shows incidents, including those that appear only in the executor's ledger."""

import asyncio
from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime
from itertools import chain

from msgspec.structs import asdict

from cyberguard.errors import NotFound
from cyberguard.gateway.dossier import Dossier, JudgedAction, gather
from cyberguard.gateway.export import export
from cyberguard.gateway.records import IncidentSeen, Log
from cyberguard.gateway.stages import stage_of
from cyberguard.gateway.witness import AuditError, Witness
from cyberguard.next_steps import next_step
from cyberguard.pacing import paced
from cyberguard.protocol import Count, Json, Message, PageSize

_GATHERED_AT_ONCE = 8


class PageQuery(Message):
    before: Count | None = None
    limit: PageSize = 50


class Incidents:
    def __init__(self, witness: Witness, log: Log) -> None:
        self._witness = witness
        self._log = log

    async def page(self, query: PageQuery) -> Json:
        with suppress(AuditError):  # each incident's stage then says so
            await self._catch_up()
        listed = self._log.catalog.newest("incident", before=query.before, limit=query.limit)
        slots = asyncio.Semaphore(_GATHERED_AT_ONCE)

        async def gathered(incident_id: str) -> Dossier:
            async with slots:
                return await gather(self._witness, self._log, incident_id)

        dossiers = await asyncio.gather(*(gathered(each.key) for each in listed))
        # The catalog has them as the gateway heard of them, which may be long after the ledger did.
        found = sorted(zip(listed, dossiers, strict=True), key=lambda pair: _began(pair[1]), reverse=True)
        return {
            "incidents": [await _summary(each.key, dossier) async for each, dossier in paced(found)],
            "next_before": listed[-1].first if len(listed) == query.limit else None,
        }

    async def show(self, incident_id: str) -> Json:
        dossier = await gather(self._witness, self._log, incident_id)
        if dossier.known_empty and not self._log.catalog.knows("incident", incident_id):
            raise NotFound("unknown_incident", f"there is no incident {incident_id}")
        actions = [_with_next_step(action) async for action in paced(dossier.actions)]
        return await _summary(incident_id, dossier) | asdict(dossier) | {"actions": actions}

    async def action(self, incident_id: str, action_id: str) -> Json:
        """One action, with the evidence that its verification rests on."""
        dossier = await gather(self._witness, self._log, incident_id, action_id=action_id)
        dossier.require_ledger()
        if not dossier.actions:
            raise NotFound("unknown_action", f"incident {incident_id} has no action {action_id}")
        (action,) = dossier.actions
        deciding = (each for each in dossier.evidence if each.tool_call_id == action.verification.tool_call_id)
        return _with_next_step(action) | {"evidence": next(deciding, None)}

    async def export(self, incident_id: str, run_id: str) -> Iterator[bytes]:
        dossier = await gather(self._witness, self._log, incident_id, run_id)
        if dossier.known_empty:
            raise NotFound("unknown_run", f"incident {incident_id} has no run {run_id}")
        return await export(incident_id, run_id, dossier)

    async def _catch_up(self) -> None:
        """Note the incidents that have appeared in the ledger since it was last read."""
        after = self._read_up_to()
        while True:
            reply = await self._witness.incidents(after)
            if after and reply.ledger.witness_reset:
                after = 0  # the ledger was restored from a backup, so positions in it have new meanings
                continue
            catalog = self._log.catalog
            # The last one is noted even if it is known, to keep the place.
            new = [name for name in reply.incident_ids[:-1] if not catalog.knows("incident", name)]
            if new := new + reply.incident_ids[-1:]:
                self._log.append(*(IncidentSeen(name, reply.next_after) for name in new))
            if (after := reply.next_after) == reply.ledger.length:
                return

    def _read_up_to(self) -> int:
        noted = self._log.last("noted", IncidentSeen)
        return noted.after if noted else 0


def _with_next_step(action: JudgedAction) -> Json:
    return asdict(action) | {"next_step": next_step(action, action.verification.status)}


async def _summary(incident_id: str, dossier: Dossier) -> Json:
    marks = chain(
        ((item.collected_at, item.run_id) for item in dossier.evidence),
        ((entry.record.at, entry.record.run_id) for entry in dossier.events),
    )
    runs: dict[str, datetime] = {}
    updated_at = dossier.alert.received_at if dossier.alert else None
    async for at, run_id in paced(marks):
        updated_at = max(at, updated_at or at)
        if run_id:
            runs[run_id] = min(at, runs.get(run_id, at))
    return {
        "incident_id": incident_id,
        **stage_of(dossier)._asdict(),
        "simulated": any(each.proposal.binding.execution == "simulated" for each in dossier.remedies),
        "title": _title(dossier),
        "alert": dossier.alert,
        "runs": sorted(runs, key=runs.__getitem__),
        "updated_at": updated_at,
    }


def _began(dossier: Dossier) -> float:
    times = [item.collected_at for item in dossier.evidence[:1]] + [
        each.record.at for each in dossier.events[:1]
    ]
    if dossier.alert:
        times.append(dossier.alert.opened_at)
    return min((time.timestamp() for time in times), default=0)


def _title(dossier: Dossier) -> str | None:
    if dossier.alert:
        return f"{dossier.alert.labels.get('alertname')} on {dossier.alert.target}"
    return next((f"{each.proposal.action} on {each.proposal.target}" for each in dossier.actions), None)
