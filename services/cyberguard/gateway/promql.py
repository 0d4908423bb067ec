"""Reads from the text of a PromQL expression how far into the past it looks. Pure."""

import re

LOOKBACK_SECONDS = 300
"""For how long Prometheus, by default, serves the last sample of a series that has stopped."""

_UNITS = {"ms": 0.001, "s": 1, "m": 60, "h": 3600, "d": 86400, "w": 604800, "y": 31536000, "": 1}
_PART = re.compile(r"(\d+(?:\.\d+)?)(ms|[smhdwy]|)")
_IGNORED = re.compile(r""""(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'|`[^`]*`|#.*""")
_RANGE = re.compile(r"\[([^\]:]*)\]")
_SUBQUERY = re.compile(r"\[([^\]:]*):[^\]]*\]")
_OFFSET = re.compile(r"\boffset\s+([\w.]+)", re.IGNORECASE)
_RULE_NAME = re.compile(r"\w*:[\w:]+")
_RULE_RANGE = re.compile(r"\d+[smhdw](?![A-Za-z])")

_USUAL_RULE_RANGE = 300
_RULE_INTERVAL = 60


def window_seconds(expression: str) -> float:
    """How old the oldest sample that shapes the expression's value can be, lookback aside.

    `rate(x[5m])` gives 300. A recording rule is known by the colon in its name. It counts as the range in that
    name, or five minutes if that is longer, and one evaluation interval: `job:x:rate30m` gives 1860.
    """
    text = _IGNORED.sub("", expression)
    subqueries = sum(map(_seconds, _SUBQUERY.findall(text)))
    text = _SUBQUERY.sub(" ", text)
    rules = (
        max([_USUAL_RULE_RANGE, *map(_seconds, _RULE_RANGE.findall(name))]) + _RULE_INTERVAL
        for name in _RULE_NAME.findall(text)
    )
    ranges, offsets = map(_seconds, _RANGE.findall(text)), map(_seconds, _OFFSET.findall(text))
    return subqueries + max(ranges, default=0) + max(offsets, default=0) + max(rules, default=0)


def _seconds(duration: str) -> float:
    return sum(float(number) * _UNITS[unit] for number, unit in _PART.findall(duration))
