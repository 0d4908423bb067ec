"""One run as a document that stands alone."""

import msgspec

from cyberguard import chain
from cyberguard.gateway.dossier import Dossier

FORMAT_VERSION = 1

NOT_PROVEN = {
    "model_mode_source": "caller_reported",
    "agentteams_task": "not_attested",
    "worker_skill_binding": "not_attested",
}


def export(incident_id: str, run_id: str, dossier: Dossier) -> bytes:
    """The bytes are canonical, and `export_sha256` covers every other field."""
    fields = {
        "format_version": FORMAT_VERSION,
        "incident_id": incident_id,
        "run_id": run_id,
        "model_modes": sorted({action.proposal.model_mode for action in dossier.actions}),
        "audit_assurance": "executor_validated_snapshot" if dossier.audit.status == "valid" else "none",
        **NOT_PROVEN,
        **msgspec.to_builtins(dossier),
    }
    return chain.canonical(fields | {"export_sha256": chain.digest(fields)})
