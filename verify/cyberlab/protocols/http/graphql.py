"""Reads the outline of a GraphQL document: which operations it defines."""

import re
from typing import NamedTuple

_NAME = r"[_A-Za-z]\w*+"
_IGNORED = re.compile(r'"""(?:\\"""|.)*?(?:"""|\Z)|"(?:\\.|[^"\\]|(?!))*+"?|#[^\r\n]*|[,\ufeff]', re.DOTALL)
"""Strings, comments and commas."""
_DEFINITION = re.compile(
    rf"\s*+(?:(?P<kind>query|mutation|subscription|fragment)\b\s*+(?P<name>{_NAME})?[\w\s@]*+)?"
    rf"\{{\s*+(?:{_NAME}\s*+:|\.\.\.)?\s*+(?P<field>{_NAME})[\w\s:.@]*+\}}\s*+",
    re.ASCII,
)


class Definition(NamedTuple):
    kind: str
    name: str
    """Its own, or else that of its first field."""


def operations(document: str) -> list[Definition]:
    """Return none for text in another language, such as SQL or PromQL."""
    outline, position, found = _outline(document), 0, []
    while position < len(outline):
        if not (definition := _DEFINITION.match(outline, position)):
            return []
        if definition["kind"] != "fragment":
            found.append(Definition(definition["kind"] or "query", definition["name"] or definition["field"]))
        position = definition.end()
    return found


def _outline(document: str) -> str:
    """Drop arguments and nested selections: `mutation M($n: Int) {a(n: $n) {id}}` gives `mutation M {a}`."""
    kept, braces, parentheses = [], 0, 0
    for piece in re.split(r"([(){}])", _IGNORED.sub(" ", document)):
        braces += piece == "{"
        parentheses += piece == "("
        if braces <= 1 and not parentheses:
            kept.append(piece)
        braces -= piece == "}"
        parentheses -= piece == ")"
    return " ".join(kept)
