"""The words for a finding that the terminal and the page share."""

from collections.abc import Sequence

from cyberlab.explore.summary import Group, Summary, Violation, in_brief
from cyberlab.report.wording import count


def title(group: Group) -> str:
    """A summary of version 1 has no causes."""
    return group.cause or "; ".join(group.broken)


def one_line(violation: Violation) -> str:
    return "; then ".join(in_brief(violation.schedule))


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
