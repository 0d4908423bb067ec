"""What an exploration's runs saw of the lab's links, and the gaps in that. Pure."""

from fnmatch import fnmatchcase

from cyberlab.explore.schedules import Scope
from cyberlab.model import gaps
from cyberlab.model.errors import BadUsage, suggestion
from cyberlab.model.events import FaultEvent, Sent, UnreadTraffic
from cyberlab.model.gaps import Gap
from cyberlab.model.selection import chosen_by, unmatched
from cyberlab.model.types import CLIENT, callee_of, is_clients, link_name
from cyberlab.runner.result import Result


class Coverage:
    def __init__(self, scope: Scope) -> None:
        self.blocked = 0
        """How many orders could not happen, because one of the requests had to wait for the other."""
        self.never_gave_up: set[str] = set()
        """The links whose caller waited out a `timeout`."""
        self._scope = scope
        self._opened: set[str] = set()
        self._possible: set[str] = set()
        self._carried: set[str] = set()
        self._to_stand_ins: set[str] = set()
        self._called: set[str] = set()
        """The services that a program called."""
        self._gaps: dict[Gap, None] = {}

    @property
    def links(self) -> set[str]:
        """Every link on which there was, or could have been, traffic."""
        return self._opened | self._carried

    def add(self, result: Result) -> None:
        history = result.history
        self._opened |= result.links | result.direct
        self._possible |= {link_name(CLIENT, name) for name in result.play.lab.file.services}
        self._to_stand_ins.update(result.play.lab.links_to_stand_ins)
        self._possible.update(result.play.lab.unwired_links)
        self._called |= {callee_of(sent.link) for sent in history.of(Sent) if _is_from_a_program(sent)}
        self._carried |= {event.link for event in history.of(Sent)} | {
            each.link for each in history.of(UnreadTraffic)
        }
        self.blocked += sum(event.state == "blocked" for event in history.of(FaultEvent))
        self.never_gave_up |= {event.link for event in history.of(FaultEvent) if event.state == "expired"}
        found = [
            *map(gaps.direct, sorted(result.direct)),
            *map(gaps.unread, history.of(UnreadTraffic)),
            *gaps.late_writes(history),
            *gaps.ineffective(history),
        ]
        self._gaps |= dict.fromkeys(gap for gap in found if gap.link is None or self._scope.has_link(gap.link))

    def has_a_new_late_write(self, result: Result) -> bool:
        found = gaps.late_writes(result.history)
        return any(gap not in self._gaps and self._scope.has_link(gap.link or "") for gap in found)

    def check_scope(self) -> None:
        """A mistyped link must not quietly change what is tried."""
        known = self.links | self._possible
        for selection in self._scope.links:
            for pattern in unmatched(selection, known):
                raise BadUsage(f"the lab has no link `{pattern}` to explore. {suggestion(pattern, known)}")

    def gaps(self, *, is_complete: bool) -> list[Gap]:
        """A link is known to be idle only once every schedule has run."""
        patterns = (pattern for selection in self._scope.links for pattern in chosen_by(selection))
        in_vain = [
            pattern for pattern in patterns if not any(fnmatchcase(link, pattern) for link in self._carried)
        ]
        asked_for = {link for link in self._possible for pattern in in_vain if fnmatchcase(link, pattern)}
        explained = {gap.link for gap in self._gaps}
        idle = sorted((self._opened | asked_for) - self._carried - explained) if is_complete else []
        idle = [link for link in idle if self._scope.has_link(link)]
        in_scope = {callee_of(link) for link in self._to_stand_ins if self._scope.has_link(link)}
        uncalled = sorted(in_scope - self._called - {*map(callee_of, idle)}) if is_complete else []
        return [*self._gaps, *map(gaps.idle, idle), *map(gaps.uncalled, uncalled)]


def _is_from_a_program(sent: Sent) -> bool:
    """An `http` task addresses a stand-in on loopback, and so says nothing of whether its hostnames work."""
    headers = sent.request.fields.get("headers")
    host = headers.get("host") if isinstance(headers, dict) else None
    return not (is_clients(sent.link) and str(host).startswith("127.0.0.1:"))
