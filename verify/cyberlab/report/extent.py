"""How far an exploration went, in the words that the terminal and the page share."""

from cyberlab.explore.summary import Summary
from cyberlab.report.wording import count

NEVER_GAVE_UP = "Never gave up on a silent callee"


def tried(summary: Summary) -> str:
    faults = dict.fromkeys(name.partition(" ")[0] for name in summary.faults)
    parts = [
        f"links {', '.join(summary.links) or 'none'}",
        f"faults {', '.join(faults) or 'none'}",
        f"depth {summary.depth}",
        f"retries awaited for up to {summary.retry_wait:g} s",
    ]
    if summary.in_turn:
        parts.append("parallel tasks in turn")
    if summary.warm:
        parts.append(f"warm starts of {', '.join(summary.warm)}")
    if summary.not_warm:
        parts.append(f"{', '.join(summary.not_warm)} started cold, because warm starts changed the play")
    return "; ".join(parts)


def not_tried(summary: Summary) -> str:
    untried, parts = summary.tally.planned - summary.tally.tried, []
    if untried:
        parts.append(count(untried, "planned schedule"))
    if len(summary.shards) < summary.shard_count:
        parts.append(f"all but shard {', '.join(map(str, summary.shards))} of {summary.shard_count}")
    if summary.links_left_out:
        parts.append(f"links {', '.join(summary.links_left_out)}")
    if summary.faults_left_out:
        parts.append(f"faults {', '.join(summary.faults_left_out)}")
    if summary.on_timers:
        by_chance = count(len(summary.on_timers), "crash point or connection", "crash points or connections")
        parts.append(f"{by_chance} that only some runs came to")
    if summary.blocked:
        parts.append(f"{count(summary.blocked, 'order')} that could not happen")
    for reason, skipped in summary.equivalent.items():
        parts.append(f"{count(skipped, 'schedule')} equivalent to others, since {reason}")
    return "; ".join(
        [
            *parts,
            f"more than {count(summary.depth, 'fault')} in a run",
            "routine exchanges, such as polls and those in `explore.ignore`",
        ]
    )


def of_unsettled(amiss: str) -> str:
    return f"the work may be late, not lost, since {amiss}"
