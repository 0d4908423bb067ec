"""The parts of a finding that a run's page and an exploration's page share."""

from collections.abc import Iterable, Sequence

from cyberlab.model.explanation import Change, Explanation
from cyberlab.model.faults import FAULTS
from cyberlab.report.markup import Content, Html, facts, prose, tag


def story(explanation: Explanation) -> Content:
    retry, departure = explanation.retry, explanation.departure
    return [
        tag("p.story", prose(explanation.sentence)),
        changes(retry.changes) if retry and retry.changes else None,
        tag("p.departs", tag("b", "First departure: "), prose(departure.text)) if departure else None,
    ]


def changes(changed: Sequence[Change]) -> Html:
    head = tag("tr", (tag("th", name, scope="col") for name in ("Differs", "First request", "Second request")))
    rows = (
        tag(
            "tr",
            tag("th", each.part, scope="row"),
            (tag("td", v or "(none)") for v in (each.before, each.after)),
        )
        for each in changed
    )
    return tag("table.changes", tag("thead", head), tag("tbody", rows))


def meaning(fault: str) -> str:
    """`fault` may have a variant's label after its name. One that this release does not know means nothing."""
    kind = FAULTS.get(fault.partition(" ")[0])
    return kind.meaning if kind else ""


def meanings(faults: Iterable[str]) -> Content:
    names = dict.fromkeys(fault.partition(" ")[0] for fault in faults)
    known = {name: prose(meaning(name)) for name in names if meaning(name)}
    return facts(known, "facts.meanings") if known else None
