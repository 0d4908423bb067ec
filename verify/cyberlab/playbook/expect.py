"""Checks: comparing what a task got with what it expects, and saying only what differs."""

from collections import ChainMap
from collections.abc import Collection, Iterator
from typing import Any, NamedTuple

from cyberlab.matching import MISSING, Difference, differences
from cyberlab.playbook.document import Node
from cyberlab.playbook.shapes import Conditions, Context, Templated, check_key, mapping
from cyberlab.playbook.source import Where
from cyberlab.playbook.template import Condition, EvaluationError, Scope
from cyberlab.playbook.values import as_text, shown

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


class Expectation:
    """`fields` are the names in the module's result."""

    def __init__(self, node: Node, fields: Collection[str], context: Context) -> None:
        entries = dict(mapping(node))
        if not entries:
            raise node.error("an empty `expect` cannot fail")
        for key, child in entries.items():
            check_key(key, child, [*fields, "that"])
        that = entries.pop("that", None)
        self._conditions = Conditions.from_node(that, context) if that else Conditions()
        self._fields: dict[str, Templated[Any]] = {
            key: Templated(_KINDS.get(key, Any), child, context) for key, child in entries.items()
        }
        self.words = self._fields.keys() | self._conditions.words

    def mismatches(self, result: dict[str, Any], scope: Scope) -> list[Mismatch]:
        found = []
        for key, template in self._fields.items():
            expected, actual = template.render(scope), result[key]
            if key == "status" and isinstance(expected, list) and actual in expected:
                continue
            if key == "headers":
                expected = {name.lower(): value for name, value in expected.items()}
            for difference in differences(expected, actual):
                found.append(Mismatch(_locate(template.node, difference), _worded(key, difference)))
        if self._conditions:
            found += unmet(self._conditions, ChainMap({"response": result}, scope))  # type: ignore[arg-type]
        if found and "error" not in self._fields and result.get("error"):
            return [Mismatch(found[0].where, f"error: {result['error']}")]
        if found and "status" in self._fields and found[0].text.startswith("status:") and result["text"]:
            return [Mismatch(found[0].where, f"{found[0].text}\nbody: {result['text'].strip()}")]
        return found[:_MOST_SHOWN]


_KINDS: dict[str, Any] = {
    "status": int | list[int] | None,
    "headers": dict[str, str],
    "text": str,
    "stdout": str,
    "stderr": str,
}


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
        if actual is not MISSING and as_text(expected) == as_text(actual):
            words += " (the types differ)"
    return f"{path.lstrip('.')}: {words}" if path else words


def _locate(node: Node, difference: Difference) -> Where:
    """The line on which the differing value is expected, as near as the playbook spells it out."""
    for step in difference.path:
        try:
            child = node.value[step] if node.height else node
        except LookupError:
            break
        node = child
    return node.where
