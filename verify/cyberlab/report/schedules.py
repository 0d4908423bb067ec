"""Violations' schedules, in the words that the terminal and the page share."""

from collections.abc import Iterator, Sequence

from cyberlab.explore.summary import Group, Summary, Violation, in_brief
from cyberlab.report.wording import count


def title(group: Group) -> str:
    """A summary of version 1 has no causes."""
    return group.cause or "; ".join(group.broken)


def one_line(violation: Violation) -> str:
    return "; then ".join(in_brief(violation.schedule))


def by_exchange(violations: Sequence[Violation]) -> Iterator[str]:
    """Single faults at one exchange share a line."""
    faults: dict[str, dict[str, None]] = {}
    for violation in violations:
        if len(violation.schedule) == 1:
            fault, _, exchange = violation.schedule[0].partition(", released before ")[0].partition(" at ")
            faults.setdefault(exchange, {})[fault] = None
    yield from (f"at {exchange}: {', '.join(names)}" for exchange, names in faults.items())
    yield from (one_line(each) for each in violations if len(each.schedule) != 1)


def of_needs(faults: Sequence[str]) -> tuple[str, str, str]:
    """Say what a finding depends on, and how to leave that out: in the play, and on the command line."""
    return (
        "This takes something between the services that repeats or replays messages, such as a proxy that "
        "retries or caches. If you have none, leave it out with either of these:",
        "explore: {{faults: [{}]}}".format(", ".join(f'"!{name}"' for name in faults)),
        " ".join(f"--fault '!{name}'" for name in faults),
    )


def without_a_file(summary: Summary) -> str | None:
    if not (cells := sum(bool(cell.tally.violated) and not cell.violations for cell in summary.cells)):
        return None
    return (
        f"{count(cells, 'more fault')} led to these findings after the limit of files was reached. "
        "The grid marks each, and `--link` with `--fault` gives it a replay."
    )
