"""Checks: comparing what a task got with what it expects, and saying only what differs."""

from collections import ChainMap
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from cyberlab.model.matching import MISSING, Difference, differences
from cyberlab.playbook.document import Node
from cyberlab.playbook.source import Where
from cyberlab.playbook.task import Expectation
from cyberlab.playbook.template import Condition, EvaluationError, Scope
from cyberlab.playbook.values import shown

_MOST_SHOWN = 10
_WANTED = {
    "ne": "anything but",
    "gt": ">",
    "gteq": ">=",
    "lt": "<",
    "lteq": "<=",
    "in": "part of",
    "notin": "no part of",
}


class Mismatch(NamedTuple):
    where: Where
    text: str


def mismatches(expect: Expectation, result: Mapping[str, Any], scope: Scope) -> list[Mismatch]:
    found: list[Mismatch] = []
    wrong_status = False
    for key, template in expect.values.items():
        expected, actual = template.render(scope), result[key]
        if key == "status" and isinstance(expected, list) and actual in expected:
            continue
        for difference in differences(expected, actual):
            wrong_status |= key == "status" and not found
            found.append(Mismatch(_locate(template.node, difference), _worded(key, difference)))
    if expect.conditions:
        found += unmet(expect.conditions, ChainMap({"response": result}, scope))  # type: ignore[arg-type]
    if found and "error" not in expect.values and result.get("error"):
        return [Mismatch(found[0].where, f"error: {result['error']}")]
    if wrong_status and "unread" not in result and result["text"]:
        return [Mismatch(found[0].where, f"{found[0].text}\nbody: {result['text'].strip()}")]
    return found[:_MOST_SHOWN]


def unmet(conditions: list[Condition], scope: Scope) -> Iterator[Mismatch]:
    for condition in conditions:
        try:
            if not condition.holds(scope):
                yield Mismatch(condition.where, _explain(condition, scope))
        except EvaluationError as error:
            if not error.blames_data:
                raise
            yield Mismatch(condition.where, f"{error.problem}. {error.hint}".strip())


def _explain(condition: Condition, scope: Scope) -> str:
    match condition.operands(scope):
        case ("eq", left, right):
            found = [*differences(right, left)] or [
                Difference(extra.path, MISSING, extra.expected) for extra in differences(left, right)
            ]
            return "\n".join(_worded("", difference) for difference in found[:_MOST_SHOWN])
        case ("test", value, _):
            return f"got {shown(value)}"
        case (operator, left, right):
            return f"expected {_WANTED[operator]} {shown(right)}, got {shown(left)}"
    return "this is false"


def _worded(root: str, difference: Difference) -> str:
    path = root + "".join(f"[{step}]" if isinstance(step, int) else f".{step}" for step in difference.path)
    expected, actual = difference.expected, difference.actual
    if isinstance(expected, list) and isinstance(actual, list):
        words = f"expected {len(expected)} items, got {len(actual)}: {shown(actual)}"
    else:
        words = f"expected {shown(expected)}, got {shown(actual)}"
        look_alike = shown(expected).strip('"') == shown(actual).strip('"')
        if look_alike and isinstance(actual, str | int | float | None):
            words += " (the types differ)"
    return f"{path.lstrip('.')}: {words}" if path else words


def _locate(node: Node, difference: Difference) -> Where:
    """Find the line on which the differing value is expected, as near as the playbook spells it out."""
    for step in difference.path:
        try:
            child = node.value[step] if node.height else node
        except LookupError:
            break
        node = child
    return node.where
