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
    return "; ".join(parts + ["parallel tasks in turn"] * summary.in_turn)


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
    return "; ".join(
        [
            *parts,
            f"more than {count(summary.depth, 'fault')} in a run",
            "routine exchanges, such as polls and those in `explore.ignore`",
        ]
    )


def of_unsettled(amiss: str) -> str:
    return f"the work may be late, not lost, since {amiss}"
