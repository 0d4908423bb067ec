"""YAML into nodes that remember their line and their spelling.

Nodes are built from the parser's events, with no recursion, so that the limits hold before any cost is paid.
Keys are always text, and so are dates. Numbers are decimal. As in Ansible, yes, no, on and off are booleans.
"""

import re
from pathlib import Path
from typing import Any

import yaml
from msgspec import Struct

from cyberlab.model.errors import BadUsage
from cyberlab.model.matching import MAX_DEPTH
from cyberlab.playbook.source import PlaybookError, Source, Where

MAX_BYTES = 5 * 1024 * 1024
MAX_NODES = 1_000_000

_WORDS = {
    spelling: value
    for value, words in ((True, "true yes on"), (False, "false no off"), (None, "null ~"))
    for word in words.split()
    for spelling in (word, word.title(), word.upper())
} | {"": None}
_TOO_DEEP = f"this nests deeper than the limit of {MAX_DEPTH}"
_MERGE = object()
_NUMBER = re.compile(
    r"[-+]?(?:0|[1-9](?:_?[0-9]){0,99}|(?=\.[0-9]))(\.[0-9]*)?([eE](?:\+?[0-9]{1,2}|-[0-9]{1,3}))?"
)
_QUOTE_HINT = (
    'A value that starts with `{{` needs quotes: "{{ name }}". So does any `{{` inside {...} or [...].'
)
_PASTED_KEY = re.compile(r"[\w.-]+:\xa0")
_PASTED = "has a no-break space after its colon, as pasted text may; type a plain one."
_SYNTAX_HINTS = {
    r"\| *\t": "YAML is indented with spaces, not tabs.",
    r"\{\{": _QUOTE_HINT,
    r"""[:-] +(['"]).*\1 *\w""": "A value that starts with a quote must be quoted as a whole.",
    r": [^{\['\"]*: ": "A value with `: ` in it needs quotes.",
}


class Node(Struct, eq=False, gc=False):
    """`value` is a scalar, a list of nodes or a dict of them. A mapping's values bear their key's line."""

    value: Any
    text: str
    source: Source
    line: int
    size: int = 1
    """How many nodes it stands for, with its aliases expanded."""
    height: int = 0
    """0 for a scalar."""

    @property
    def where(self) -> Where:
        return Where(self.source, self.line)

    def with_value(self, value: Any) -> "Node":
        return Node(value, self.text, self.source, self.line, self.size, self.height)

    def error(self, problem: str, hint: str = "") -> PlaybookError:
        if _PASTED_KEY.match(self.text):  # YAML has read `key: value` as one text
            hint = f"`{self.text.partition(':')[0]}` {_PASTED}"
        return PlaybookError(self.where, problem, hint)


def read(path: Path) -> Node:
    try:
        with path.open("rb") as file:
            data = file.read(MAX_BYTES + 1)
    except OSError as error:
        raise BadUsage(f"cannot read {path}: {error.strerror}") from None
    if len(data) > MAX_BYTES:
        raise BadUsage(f"{path} is over the limit of {MAX_BYTES >> 20} MiB")
    return parse(Source(path, data))


def parse(source: Source) -> Node:
    try:
        return _Builder(source).build()
    except yaml.MarkedYAMLError as error:
        mark = error.problem_mark or error.context_mark
        where = Where(source, min(mark.line + 1 if mark else 1, len(source.data.splitlines())))
        if "nesting" in str(error.problem):  # the scanner looks ahead, and may meet its own limit first
            raise PlaybookError(where, _TOO_DEEP) from None
        text = f"| {where.text}"
        hint = next((hint for pattern, hint in _SYNTAX_HINTS.items() if re.search(pattern, text)), "")
        if (pasted := source.data.find(":\xa0".encode())) >= 0:
            line = source.data.count(b"\n", 0, pasted) + 1
            hint = f"Line {line} {_PASTED}"
        if error.context_mark and error.context_mark.line + 1 != where.line:
            hint = hint or f"This is {error.context} that starts on line {error.context_mark.line + 1}."
        raise PlaybookError(where, f"not valid YAML: {error.problem}", hint) from None
    except yaml.reader.ReaderError as error:
        where = Where(source, source.data.count(b"\n", 0, error.position) + 1)
        raise PlaybookError(where, f"not text in UTF-8: {error.reason}", "Save the file as UTF-8.") from None


class _Open(Struct):
    """A list or mapping whose end has not come yet."""

    node: Node
    anchor: str | None
    key: Node | None = None
    merges: list[Node] = []


class _Builder:
    def __init__(self, source: Source) -> None:
        self._source = source
        self._documents = Node([], "", source, 1)
        self._stack = [_Open(self._documents, None)]
        self._anchors: dict[str, Node] = {}
        self._count = 0

    def build(self) -> Node:
        event: Any
        for event in iter(yaml.CSafeLoader(self._source.data).get_event, None):
            kind = type(event)
            if kind is yaml.ScalarEvent:
                self._add(self._scalar(event), event.anchor, 1)
            elif kind is yaml.MappingStartEvent or kind is yaml.SequenceStartEvent:
                self._open(event, {} if kind is yaml.MappingStartEvent else [])
            elif kind is yaml.MappingEndEvent or kind is yaml.SequenceEndEvent:
                self._close()
            elif kind is yaml.AliasEvent:
                self._alias(event)
        first, *others = [node for node in self._documents.value if node.value is not None] or [None]
        if others:
            raise others[0].error("a second YAML document starts here", "Remove the `---` between them.")
        return first or Node(None, "", self._source, 1)

    def _scalar(self, event: Any) -> Node:
        text = value = event.value
        if event.implicit[0]:
            if text in _WORDS:
                value = _WORDS[text]
            elif text == "<<" and type(self._stack[-1].node.value) is dict and not self._stack[-1].key:
                value = _MERGE
            elif number := _NUMBER.fullmatch(text):
                value = float(text) if number.lastindex else int(text)
        node = Node(value, text, self._source, event.start_mark.line + 1)
        if event.tag not in (None, "tag:yaml.org,2002:str"):
            raise node.error(f"the YAML tag {event.tag} is not supported", "If it is meant as text, quote it.")
        return node

    def _open(self, event: Any, value: Any) -> None:
        node = Node(value, "", self._source, event.start_mark.line + 1, height=1)
        if event.tag:
            raise node.error(f"the YAML tag {event.tag} is not supported")
        if len(self._stack) > MAX_DEPTH:
            raise node.error(_TOO_DEEP)
        self._stack.append(_Open(node, event.anchor))

    def _close(self) -> None:
        closed = self._stack.pop()
        for merge in closed.merges:
            for other in merge.value if isinstance(merge.value, list) else [merge]:
                if not isinstance(other.value, dict):
                    raise merge.error("`<<` merges a mapping, or a list of mappings")
                closed.node.value = other.value | closed.node.value
        self._add(closed.node, closed.anchor, 1)

    def _alias(self, event: Any) -> None:
        here = Where(self._source, event.start_mark.line + 1)
        if not (target := self._anchors.get(event.anchor)):
            raise PlaybookError(here, f"no complete `&{event.anchor}` comes before this alias")
        if len(self._stack) - 1 + target.height > MAX_DEPTH:
            raise PlaybookError(here, _TOO_DEEP)
        self._add(
            Node(target.value, target.text, self._source, here.line, target.size, target.height),
            None,
            target.size,
        )

    def _add(self, node: Node, anchor: str | None, new_nodes: int) -> None:
        self._count += new_nodes
        if self._count > MAX_NODES:
            raise node.error(f"with its aliases expanded, the file is over the limit of {MAX_NODES:,} nodes")
        if anchor:
            self._anchors[anchor] = node
        into = self._stack[-1]
        parent, key = into.node, into.key
        parent.size += node.size
        if node.height >= parent.height:
            parent.height = node.height + 1
        if type(parent.value) is list:
            parent.value.append(node)
        elif key is None:
            if node.height:
                raise node.error("a key must be text, and this is a list or mapping", _QUOTE_HINT)
            if node.text in parent.value:
                raise node.error(
                    f"`{node.text}` is given twice; the first is on line {parent.value[node.text].line}"
                )
            into.key = node
        else:
            into.key, node.line = None, key.line
            if key.value is _MERGE:
                into.merges.append(node)
            else:
                parent.value[key.text] = node
