"""What the exploration of one play came to. It grows with the play's exchanges, not with its schedules."""

from collections.abc import Iterable, Sequence
from datetime import datetime
from pathlib import Path
from typing import Literal

from msgspec import Struct, field, json

from cyberlab.model.errors import CouldNotRun
from cyberlab.model.explanation import Explanation
from cyberlab.model.faults import FAULTS
from cyberlab.model.gaps import Gap
from cyberlab.model.verdict import Verdict

FORMAT_VERSION = 2
"""Version 1 lacks the gaps and what was left out, and is read as having none."""
PREFIX = "EXPLORE-"
MAX_DOUBTS = 20

Ending = Literal["passed", "violated", "unreached", "inconclusive"]


class Tally(Struct):
    """Schedules. Each that was tried has one of four endings."""

    planned: int = 0
    tried: int = 0
    passed: int = 0
    violated: int = 0
    unreached: int = 0
    """One of its faults did not meet the exchange that it was meant for."""
    inconclusive: int = 0
    """It could not be judged, or it broke an invariant once and not again."""

    def count(self, ending: Ending) -> None:
        self.tried += 1
        setattr(self, ending, getattr(self, ending) + 1)

    @property
    def is_covered(self) -> bool:
        """Whether every schedule was tried, reached and judged."""
        return self.passed + self.violated == self.planned


def total(tallies: Iterable[Tally]) -> Tally:
    columns = zip(*([getattr(each, name) for name in Tally.__struct_fields__] for each in tallies), strict=True)
    return Tally(*map(sum, columns))


class Cell(Struct):
    """Every schedule that starts with one fault at one exchange."""

    exchange: str
    fault: str
    tally: Tally = field(default_factory=Tally)
    violations: list[str] = field(default_factory=list)
    """The `file` of each violation that these schedules were reduced to."""


class Violation(Struct):
    schedule: list[str]
    """Each fault, in words."""
    broken: list[str]
    """The invariants that did not hold."""
    file: str
    """The playbook that replays it. Like `bundle`, it is relative to the summary's folder."""
    bundle: str
    detail: str = ""
    """How the first of those invariants failed."""
    unsettled: str | None = None
    """What was amiss, if the lab had not settled when they were checked."""
    losses: list[str] = field(default_factory=list)
    """What each power loss took from a disk."""
    explanation: Explanation | None = None
    """Of the run in `bundle`, to whose exchanges its numbers refer."""

    @property
    def cause(self) -> str:
        return self.explanation.cause if self.explanation else ""


class Group(Struct):
    """A finding: the violations that have one cause and break the same invariants."""

    cause: str
    broken: list[str]
    needs: list[str]
    """Its faults that happen only where something between the services repeats or replays messages."""
    violations: list[str]
    """The `file` of each, simplest first."""


class Doubt(Struct):
    schedule: list[str]
    ending: Ending
    reason: str


class Summary(Struct, kw_only=True):
    format_version: int = FORMAT_VERSION
    name: str
    """`EXPLORE-<uuid>`. It is stored beside the bundles, as `<name>.json`."""
    lab: str
    play: str
    playbook: str
    depth: int
    retry_wait: float = 0
    space: str = ""
    """A digest of the play and of what every shard has to try. Only summaries of one space merge."""
    first_faults: dict[str, list[str]] = field(default_factory=dict)
    """In one shard of several: by exchange, the faults that it found possible, whichever shard takes them."""
    shards: list[int]
    shard_count: int
    started_at: datetime
    seconds: float = 0.0
    verdict: Verdict = Verdict.INCONCLUSIVE
    reasons: list[str] = field(default_factory=list)
    """What counts against the exploration, apart from its violations."""
    gaps: list[Gap] = field(default_factory=list)
    covered: bool = False
    """Whether every schedule of every shard was tried, reached and judged, with no gap."""
    links: list[str] = field(default_factory=list)
    """Those on which faults were tried."""
    links_left_out: list[str] = field(default_factory=list)
    faults_left_out: list[str] = field(default_factory=list)
    blocked: int = 0
    """How many orders could not happen, because one of the requests had to wait for the other."""
    equivalent: dict[str, int] = field(default_factory=dict)
    """For each reason, how many schedules were skipped because another one is sure to do the same."""
    warm: list[str] = field(default_factory=list)
    """The services that were forked from a template."""
    not_warm: list[str] = field(default_factory=list)
    """Those that could have been, but with which the play then went differently."""
    in_turn: bool = False
    """Whether the branches of `parallel` took turns."""
    never_gave_up: list[str] = field(default_factory=list)
    """The links whose caller was still waiting when a `timeout` ended."""
    on_timers: list[str] = field(default_factory=list)
    """The crash points and new connections that only some runs came to, and that were therefore left out."""
    tally: Tally = field(default_factory=Tally)
    exchanges: list[str] = field(default_factory=list)
    """The grid's rows, in the order in which the play makes them."""
    faults: list[str] = field(default_factory=list)
    """The grid's columns."""
    cells: list[Cell] = field(default_factory=list)
    """There is none where a fault cannot apply, or belongs to another shard."""
    findings: list[Group] = field(default_factory=list)
    """Simplest first, and last of all those with `needs`. Each violation is in exactly one."""
    violations: list[Violation] = field(default_factory=list)
    doubts: list[Doubt] = field(default_factory=list)
    """The first few schedules that were unreached or inconclusive."""

    def members(self, group: Group) -> list[Violation]:
        by_file = {violation.file: violation for violation in self.violations}
        return [by_file[file] for file in group.violations]


def write(summary: Summary, folder: Path) -> Path:
    path = folder / f"{summary.name}.json"
    try:
        folder.mkdir(parents=True, exist_ok=True)
        path.write_bytes(json.format(json.encode(summary)) + b"\n")
    except OSError as error:
        raise CouldNotRun(f"cannot write a summary in {folder}: {error.strerror}") from None
    return path


def conclude(summary: Summary) -> None:
    """Reach the verdict. A shard passes by its own part, but only all of them together are `covered`."""
    tally, summary.findings = summary.tally, _grouped(summary.violations)
    is_complete = tally.is_covered and not (summary.reasons or summary.gaps)
    summary.covered = is_complete and len(summary.shards) == summary.shard_count
    if tally.violated or summary.violations:
        summary.verdict = Verdict.FAILED
    else:
        summary.verdict = Verdict.PASSED if is_complete else Verdict.INCONCLUSIVE


def in_brief(schedule: Sequence[str]) -> list[str]:
    """A race is replayed by a `reorder` at each of its exchanges, and together they are one step."""
    faults = [each for each in schedule if not each.startswith("reorder ")]
    held = len(schedule) - len(faults)
    return (
        [*faults, f"reorder at {held} exchanges, which keeps them in this order"] if held > 1 else [*schedule]
    )


def _grouped(violations: Iterable[Violation]) -> list[Group]:
    """A violation with no cause is like no other."""
    groups: dict[object, Group] = {}
    for each in sorted(violations, key=_complexity):
        needs = each.explanation.needs if each.explanation else []
        key = each.cause or each.file, tuple(each.broken), tuple(needs)
        groups.setdefault(key, Group(each.cause, each.broken, needs, [])).violations.append(each.file)
    return sorted(groups.values(), key=lambda group: bool(group.needs))


def _complexity(violation: Violation) -> tuple[int, list[int], int, list[str]]:
    """Fewer faults are simpler. Next comes their order in `FAULTS`, which has lost messages before deaths."""
    steps, ranks = in_brief(violation.schedule), {name: rank for rank, name in enumerate(FAULTS)}
    faults = [ranks.get(step.partition(" ")[0], len(ranks)) for step in steps]
    return len(steps), faults, sum(map(len, steps)), violation.schedule
