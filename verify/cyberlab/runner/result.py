"""What a play came to. It is made once, after the lab has closed, and its verdict follows from it."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

from cyberlab.model.events import PowerLost, loss_of
from cyberlab.model.evidence import EvidenceFile
from cyberlab.model.explanation import Explanation
from cyberlab.model.history import History, TaskRecord
from cyberlab.model.masking import Masker
from cyberlab.model.verdict import Verdict, worst
from cyberlab.playbook.play import Play


def bundle_name(uuid: str) -> str:
    return f"LAB-{uuid}"


class Finding(NamedTuple):
    """Something that counts against a play, apart from its tasks."""

    verdict: Verdict
    reason: str


class LogLine(NamedTuple):
    at: float
    """When the lab read it, by the clock that times the exchanges."""
    service: str
    text: str


class Evidence(NamedTuple):
    """What was taken out of the lab."""

    folder: Path | None = None
    """Holds the `files` and the logs, already masked."""
    files: Mapping[str, EvidenceFile] = {}
    labels: Mapping[str, Any] = {}
    caveats: tuple[str, ...] = ()
    keys: Mapping[str, str] = {}
    """The secrets under which the chains are keyed."""
    findings: tuple[Finding, ...] = ()
    log: tuple[LogLine, ...] = ()
    """Some lines of the services' logs, masked and in the order of time."""


@dataclass(frozen=True)
class Result:
    play: Play
    uuid: str
    history: History
    masker: Masker
    findings: tuple[Finding, ...]
    evidence: Evidence
    started_at: datetime
    seconds: float
    ran_on: Mapping[str, str]
    tags: tuple[str, ...]
    """If only the tasks with one of these ran."""
    links: frozenset[str]
    """Those that the lab opened."""
    direct: frozenset[str]
    """Each caller and callee between which traffic could pass unseen."""
    unsettled: str | None
    """What was amiss, if the lab had not settled when the invariants were checked."""
    longest_silence: float | None
    """After which a service went on although the lab seemed quiet, if one did."""
    explanation: Explanation | None = None
    """Why it failed, if it did and is to leave a bundle."""

    @property
    def bundle(self) -> str:
        return bundle_name(self.uuid)

    @cached_property
    def tasks(self) -> tuple[TaskRecord, ...]:
        return tuple(self.history.ended_tasks())

    @cached_property
    def checks(self) -> tuple[TaskRecord, ...]:
        return tuple(task for task in self.tasks if task.check and task.result != "skipped")

    @property
    def losses(self) -> list[str]:
        """What each power loss took from a disk, or why the lab could not tell."""
        events = (each for each in self.history.of(PowerLost) if each.lost or each.reason)
        return [self.masker.text(loss_of(each.name, each.lost, each.reason)) for each in events]

    @cached_property
    def verdict(self) -> Verdict:
        of_tasks = (Verdict(task.result) for task in self.tasks if task.result not in ("done", "skipped"))
        return worst([*of_tasks, *(finding.verdict for finding in self.findings)])
