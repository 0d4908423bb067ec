"""Merges the shards' summaries into one, which says whether together they tried every schedule."""

import os
import uuid
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from pathlib import Path

import msgspec
from msgspec.structs import replace

from cyberlab.explore.schedules import Shard
from cyberlab.explore.summary import FORMAT_VERSION, MAX_DOUBTS, PREFIX, Summary, conclude, total
from cyberlab.model.errors import BadUsage
from cyberlab.model.types import is_disk
from cyberlab.model.verdict import Verdict


def merge_all(paths: Iterable[Path], into: Path) -> list[Summary]:
    """Make one summary for each play. Paths in it lead from `into` to where the shards' files lie."""
    by_play: dict[tuple[str, ...], dict[str, Summary]] = defaultdict(dict)
    for path in paths:
        files = sorted(path.rglob(f"{PREFIX}*.json")) if path.is_dir() else [path]
        shards = [summary for file in files if len((summary := _read(file, into)).shards) == 1]
        if not shards:
            raise BadUsage(f"there is no summary of a shard in {path}")
        for summary in shards:
            by_play[summary.lab, Path(summary.playbook).name, summary.play][summary.name] = summary
    return [merge(list(shards.values())) for shards in by_play.values()]


def merge(shards: Sequence[Summary]) -> Summary:
    first, numbers = shards[0], sorted(number for shard in shards for number in shard.shards)
    if any(shard.shard_count != first.shard_count for shard in shards):
        raise BadUsage(f"`{first.play}` was split into different numbers of shards; merge one exploration's")
    if repeated := [number for number in numbers if numbers.count(number) > 1]:
        raise BadUsage(f"there are several summaries of shard {repeated[0]} of `{first.play}`; keep one")
    reasons = [f"shard {shard.shards[0]}: {reason}" for shard in shards for reason in shard.reasons]
    if missing := sorted(set(range(1, first.shard_count + 1)) - set(numbers)):
        reasons.append(f"shards are missing: {', '.join(map(str, missing))} of {first.shard_count}")
    is_one_space = len({shard.space for shard in shards if shard.space}) <= 1
    if not is_one_space:
        reasons.append("the shards differ in playbook, options or exchanges, so they do not add up")
    on_timers = {point for shard in shards for point in shard.on_timers}
    for exchange, fault in sorted(_missed(shards)) if is_one_space else ():
        if is_disk(link := exchange.split()[0]):
            on_timers.add(exchange)
        else:
            reasons.append(
                f"no shard tried {fault} at {exchange}, which only some runs without faults made possible; "
                f"explore it unsharded, with --link '{link}' --fault {fault.split()[0]}"
            )
    gaps = dict.fromkeys(gap for shard in shards for gap in shard.gaps)
    merged = replace(
        first,
        name=f"{PREFIX}{uuid.uuid4()}",
        first_faults={},
        shards=numbers,
        started_at=min(shard.started_at for shard in shards),
        seconds=round(sum(shard.seconds for shard in shards), 3),
        reasons=reasons,
        format_version=FORMAT_VERSION,
        gaps=[gap for gap in gaps if gap.kind != "idle" or all(gap in shard.gaps for shard in shards)],
        blocked=sum(shard.blocked for shard in shards),
        equivalent=dict(sum((Counter(shard.equivalent) for shard in shards), Counter[str]())),
        warm=sorted({name for shard in shards for name in shard.warm}),
        not_warm=sorted({name for shard in shards for name in shard.not_warm}),
        never_gave_up=sorted({link for shard in shards for link in shard.never_gave_up}),
        on_timers=sorted(on_timers),
        tally=total(shard.tally for shard in shards),
        exchanges=list(dict.fromkeys(row for shard in shards for row in shard.exchanges)),
        faults=list(dict.fromkeys(column for shard in shards for column in shard.faults)),
        cells=[cell for shard in shards for cell in shard.cells],
        violations=list({each.file: each for shard in shards for each in shard.violations}.values()),
        doubts=[doubt for shard in shards for doubt in shard.doubts][:MAX_DOUBTS],
    )
    conclude(merged)
    if any(shard.verdict is Verdict.FAILED for shard in shards):
        merged.verdict = Verdict.FAILED
    return merged


def _missed(shards: Sequence[Summary]) -> set[tuple[str, str]]:
    """Return each exchange and first fault that some shard found, but not the one whose part it is."""
    found = [
        {(exchange, fault) for exchange, faults in shard.first_faults.items() for fault in faults}
        for shard in shards
    ]
    everything = set[tuple[str, str]]().union(*found)
    return {
        (exchange, fault)
        for shard, own in zip(shards, found, strict=True)
        if own
        for exchange, fault in everything - own
        if Shard(shard.shards[0], shard.shard_count).holds(fault, exchange)
    }


def _read(path: Path, into: Path) -> Summary:
    try:
        summary = msgspec.json.decode(path.read_bytes(), type=Summary)
    except (OSError, msgspec.DecodeError, UnicodeError, RecursionError) as error:
        raise BadUsage(f"{path} is not the summary of an exploration: {error}") from None
    if not 1 <= summary.format_version <= FORMAT_VERSION:
        raise BadUsage(f"{path} has format version {summary.format_version}, unknown to this release")

    def moved(name: str) -> str:
        return os.path.relpath(path.parent / name, into)

    for violation in summary.violations:
        violation.file, violation.bundle = moved(violation.file), moved(violation.bundle)
    for cell in summary.cells:
        cell.violations = [*map(moved, cell.violations)]
    return summary
