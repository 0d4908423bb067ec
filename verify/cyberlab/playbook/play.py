"""A play as it is loaded, and the options under which it runs."""

import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import msgspec

from cyberlab.lab.connections.base import Needs
from cyberlab.model.faults import FAULTS, Fault
from cyberlab.playbook.credentials import Credentials
from cyberlab.playbook.labfile import Lab
from cyberlab.playbook.language import PlayEntry, Schedule
from cyberlab.playbook.source import Source, Where
from cyberlab.playbook.task import any_has_tag, has_tag


@dataclass(frozen=True)
class Options:
    """What the command line says of a run. It outranks what a replay carries."""

    extra_vars: Mapping[str, Any] = field(default_factory=dict)
    secrets: Mapping[str, str] = field(default_factory=dict)
    overlay: Path | None = None
    tags: Collection[str] | None = None


@dataclass(frozen=True)
class Play:
    name: str
    where: Where
    entry: PlayEntry
    lab: Lab
    needs: Needs
    needs_authority: bool
    sources: list[Source]
    origin: Source
    """The playbook in which its tasks are written, which is another if it is a replay."""
    number: int
    """Its place in that playbook."""
    options: Options
    credentials: Credentials
    scripted_callees: list[str]
    """The services whose link from `client` the play hands to a program."""
    in_turn: bool = False
    """Whether each branch of `parallel` starts only once the one before it has ended or is kept waiting."""
    retry_wait: float = 0
    """Seconds for which a replay waits for retries."""
    skips_watching: bool = False
    """Whether the services that it starts afresh run untraced, whatever their `watch_disk`."""
    exploration: str | None = None
    """Names the exploration that it is a run of."""
    warm: frozenset[str] = frozenset()
    """The services that may start warm. Once its lab is up: those that did, or were recorded for that."""

    @property
    def has_a_disk_fault(self) -> bool:
        return any(FAULTS[fault.do].needs_a_disk for fault in self.entry.faults)

    @property
    def may_use_disks(self) -> bool:
        """Whether its tasks could need a watched disk. A template can name one, so the text is searched."""
        texts = [*(source.data for source in self.sources), repr(self.options.extra_vars).encode()]
        return any(re.search(rb"power_los|->\s*disk", text) for text in texts)

    def watches(self, service: str) -> bool:
        file = self.lab.file
        return file.services[service].wiring.watch_disk and (service in file.keep or not self.skips_watching)

    def under(self, schedule: Sequence[Fault], *, in_turn: bool = False) -> "Play":
        entry = msgspec.structs.replace(self.entry, faults=Schedule(schedule))
        return replace(self, entry=entry, in_turn=in_turn or self.in_turn)

    def has_tag(self, tags: Collection[str]) -> bool:
        entry = self.entry
        tasks = [*entry.pre_tasks, *entry.tasks, *entry.recover, *entry.invariants]
        return has_tag({*tags, "always"}, entry.tags) or any_has_tag(tags, tasks)
