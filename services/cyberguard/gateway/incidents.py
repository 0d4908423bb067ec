"""Lists and shows incidents, whether the gateway or only the ledger has heard of them."""

import asyncio
from contextlib import suppress

from msgspec.structs import asdict

from cyberguard.errors import NotFound
from cyberguard.gateway.dossier import Dossier, gather
from cyberguard.gateway.export import export
from cyberguard.gateway.records import Log, Noted
from cyberguard.gateway.stages import stage_of
from cyberguard.gateway.witness import AuditTrouble, Witness
from cyberguard.protocol import Count, Json, Message, PageSize


class PageQuery(Message):
    before: Count | None = None
    limit: PageSize = 50


class Incidents:
    def __init__(self, witness: Witness, log: Log) -> None:
        self._witness = witness
        self._log = log

    async def page(self, query: PageQuery) -> Json:
        with suppress(AuditTrouble):  # each incident's stage then says so
            await self._catch_up()
        listed = self._log.catalog.newest("incident", before=query.before, limit=query.limit)
        dossiers = await asyncio.gather(*(gather(self._witness, self._log, each.key) for each in listed))
        # The catalog has them as the gateway heard of them, which may be long after the ledger did.
        found = sorted(zip(listed, dossiers, strict=True), key=lambda pair: _began(pair[1]), reverse=True)
        return {
            "incidents": [_summary(each.key, dossier) for each, dossier in found],
            "next_before": listed[-1].first if len(listed) == query.limit else None,
        }

    async def show(self, incident_id: str) -> Json:
        dossier = await gather(self._witness, self._log, incident_id)
        if dossier.known_empty and not self._log.catalog.knows("incident", incident_id):
            raise NotFound("unknown_incident", f"there is no incident {incident_id}")
        return _summary(incident_id, dossier) | asdict(dossier)

    async def export(self, incident_id: str, run_id: str) -> bytes:
        dossier = await gather(self._witness, self._log, incident_id, run_id)
        if dossier.known_empty:
            raise NotFound("unknown_run", f"incident {incident_id} has no run {run_id}")
        return export(incident_id, run_id, dossier)

    async def _catch_up(self) -> None:
        """Note the incidents that have appeared in the ledger since it was last read."""
        after = self._read_up_to()
        while True:
            reply = await self._witness.incidents(after)
            if after and reply.ledger.witness_reset:
                after = 0  # the ledger was put back, so positions in it have new meanings
                continue
            catalog = self._log.catalog
            # The last one is noted even if it is known, to keep the place.
            new = [name for name in reply.incident_ids[:-1] if not catalog.knows("incident", name)]
            if new := new + reply.incident_ids[-1:]:
                self._log.append(*(Noted(name, reply.next_after) for name in new))
            if (after := reply.next_after) == reply.ledger.length:
                return

    def _read_up_to(self) -> int:
        noted = self._log.last("noted", Noted)
        return noted.after if noted else 0


def _summary(incident_id: str, dossier: Dossier) -> Json:
    marks = [(item.collected_at, item.run_id) for item in dossier.evidence]
    marks += [(entry.record.at, entry.record.run_id) for entry in dossier.events]
    if dossier.alert:
        marks.append((dossier.alert.received_at, None))
    marks.sort(key=lambda mark: mark[0])
    return {
        "incident_id": incident_id,
        **stage_of(dossier)._asdict(),
        "simulated": any(each.proposal.binding.execution == "simulated" for each in dossier.remedies),
        "title": _title(dossier),
        "alert": dossier.alert,
        "runs": list(dict.fromkeys(run_id for _, run_id in marks if run_id)),
        "updated_at": marks[-1][0] if marks else None,
    }


def _began(dossier: Dossier) -> float:
    times = [item.collected_at for item in dossier.evidence[:1]] + [each.record.at for each in dossier.events]
    if dossier.alert:
        times.append(dossier.alert.opened_at)
    return min((time.timestamp() for time in times), default=0)


def _title(dossier: Dossier) -> str | None:
    if dossier.alert:
        return f"{dossier.alert.labels.get('alertname')} on {dossier.alert.target}"
    return next((f"{each.proposal.action} on {each.proposal.target}" for each in dossier.actions), None)
