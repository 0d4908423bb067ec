"""One run as a document that stands alone."""

import hashlib
from collections.abc import Iterator

import msgspec

from cyberguard import chain
from cyberguard.gateway.dossier import Dossier
from cyberguard.pacing import paced
from cyberguard.protocol import Json
from cyberguard.web.encoding import in_pieces

FORMAT_VERSION = 1

NOT_PROVEN = {
    "model_mode_source": "caller_reported",
    "agentteams_task": "not_attested",
    "worker_skill_binding": "not_attested",
}
_OF_DOSSIER = ("audit", "evidence_chain", "evidence", "events", "actions")


async def export(incident_id: str, run_id: str, dossier: Dossier) -> Iterator[bytes]:
    """The bytes are canonical, and `export_sha256` covers every other field."""
    fields = {
        "format_version": FORMAT_VERSION,
        "incident_id": incident_id,
        "run_id": run_id,
        "model_modes": sorted({action.proposal.model_mode for action in dossier.actions}),
        "audit_assurance": "executor_validated_snapshot" if dossier.audit.status == "valid" else "none",
        **NOT_PROVEN,
        **{name: getattr(dossier, name) for name in _OF_DOSSIER},
    }
    digest = hashlib.sha256()
    async for piece in paced(_canonical(fields)):
        digest.update(piece)
    return _canonical(fields | {"export_sha256": digest.hexdigest()})


def _canonical(fields: Json) -> Iterator[bytes]:
    return in_pieces(dict(sorted(fields.items())), lambda value: chain.canonical(msgspec.to_builtins(value)))
