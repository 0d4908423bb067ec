"""What the administrator lets this executor do, and which backend does it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from typing import NamedTuple

from cyberguard.errors import Forbidden, Invalid
from cyberguard.executor.backends.base import Backend
from cyberguard.protocol import Proposal, ProposalRequest


class Allowed(NamedTuple):
    action: str
    target: str
    """The target's name, or a pattern with `*`."""


def parse_allowlist(text: str) -> list[Allowed]:
    """Read `action:target` entries, separated by commas."""
    allowed = []
    for entry in filter(None, map(str.strip, text.split(","))):
        action, _, target = map(str.strip, entry.partition(":"))
        if not target:
            raise ValueError(f"has the entry {entry!r}, which is not action:target")
        allowed.append(Allowed(action, target))
    return allowed


@dataclass(frozen=True)
class Policy:
    backends: Mapping[str, Backend]
    """The backend of each action."""
    allowlist: Sequence[Allowed]
    needs_run: bool

    def admit(self, request: ProposalRequest) -> Backend:
        """Give the backend of an allowed request. This is checked at the proposal and at each dispatch."""
        if self.needs_run and request.run_id is None:
            raise Invalid("run_required", "in lab mode a proposal needs a run_id")
        if not any(request.action == a and fnmatchcase(request.target, t) for a, t in self.allowlist):
            raise Forbidden("not_allowlisted", f"{request.action} on {request.target} is not on the allowlist")
        return self.backends[request.action]

    def backend_of(self, proposal: Proposal) -> Backend | None:
        """The backend that a proposal was dispatched to, whether or not the proposal is still allowed."""
        backend = self.backends.get(proposal.action)
        return backend if backend and backend.name == proposal.binding.backend else None
