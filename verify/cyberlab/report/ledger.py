"""A chain's first and last records, for people. However long the chain, only its two ends are read."""

import json
import os
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import IO, Any, NamedTuple

from cyberlab.model.evidence import EvidenceFile
from cyberlab.report.markup import Content, Html, tag
from cyberlab.report.wording import brief, clip, count

AT_EACH_END = 100

_WINDOW = 512 * 1024
_MAX_TEXT = 2000


class _Record(NamedTuple):
    sequence: int
    mac: str
    fields: dict[str, Any]


def render(name: str, kept: EvidenceFile, file: IO[bytes]) -> Content:
    first = list(_records(file.read(_WINDOW)))
    file.seek(max(0, file.seek(0, os.SEEK_END) - _WINDOW))
    last = list(_records(file.read()))[-AT_EACH_END:]
    first = first[:AT_EACH_END]
    shown = first + [record for record in last if not first or record.sequence > first[-1].sequence]
    if kept.broken:
        how = "was broken on purpose by this play" if kept.broken_on_purpose else "is broken"
        note = tag("p.note.broken", tag("code", name), f" {how}: {clip(kept.broken, _MAX_TEXT)}.")
    elif kept.unchecked:
        note = tag("p.note.broken", tag("code", name), f" could not be checked: {kept.unchecked}.")
    else:
        note = tag(
            "p.note", tag("code", name), " is whole: each record's MAC is right, and no record is missing."
        )
    return [
        note,
        tag("ol.card.ledger", _rows(shown)) if shown else tag("p.note", "There is no record to show."),
    ]


def _records(window: bytes) -> Iterator[_Record]:
    """A line that the window cuts through, or that is damaged, is passed over."""
    for line in window.split(b"\n"):
        with suppress(ValueError, LookupError, TypeError, RecursionError):
            entry = json.loads(line.removesuffix(b","))
            fields = entry["record"] if isinstance(entry["record"], dict) else {"record": entry["record"]}
            yield _Record(int(entry["sequence"]), str(entry["mac"]), fields)


def _rows(records: Sequence[_Record]) -> Iterator[Html]:
    """What every record says alike is left to the opened view."""
    scalars = [
        {name: str(value) for name, value in record.fields.items() if isinstance(value, str | int | float)}
        for record in records
    ]
    repeats = Counter(item for fields in scalars for item in fields.items())
    previous = 0
    for record, fields in zip(records, scalars, strict=True):
        if (left_out := record.sequence - previous - 1) > 0:
            yield tag("li.band", f"{count(left_out, 'record')} not shown")
        previous = record.sequence
        headline, at = fields.pop("event", None) or fields.pop("type", "record"), fields.pop("at", "")
        telling = [item for item in fields.items() if repeats[item] < max(2, len(records))][:6]
        summary = tag(
            "summary",
            tag("span.number", str(record.sequence)),
            tag("b", brief(headline)),
            tag("span.fields", (tag("span", tag("i", brief(n)), f" {brief(value)} ") for n, value in telling)),
            tag("span.aside", at.partition("T")[2][:12]),
        )
        whole = clip(json.dumps(record.fields, indent=2, ensure_ascii=False), _MAX_TEXT)
        yield tag("li", tag("details", summary, tag("pre", f"mac {record.mac[:64]}\n{whole}")))
