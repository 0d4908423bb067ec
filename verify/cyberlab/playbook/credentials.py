"""Finds where a playbook puts credentials, so that they can be masked before the task that uses one has run."""

import re
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import count
from typing import NamedTuple

from cyberlab.model.credentials import (
    could_be_one,
    found_in,
    is_credential_name,
    may_hold_one,
    name_after,
    name_under,
)
from cyberlab.playbook.document import Node
from cyberlab.playbook.source import PlaybookError
from cyberlab.playbook.template import Template, is_template

HIDDEN = "no_log"
"""Stands for the key of a value that is a credential, with all its parts, because its task has `no_log`."""

_CARRIERS = {"json", "body", "headers", "query", "env", "stdin", "content", "params", "set_fact"}
"""The keys of a task under which it hands on data, unlike those that say which service, path or program."""
_MEDIA_TYPES = ("content-type", "accept")
_DEFAULT = re.compile(r"""\| *d(?:efault)?\((['"])([^'"]+)\1""")
_EXPRESSION = re.compile(r"\{\{(?:(?!\{\{|\}\}).|(?!))*+\}\}", re.DOTALL)


class Use(NamedTuple):
    """A template whose value goes into a credential."""

    key: str
    template: Template


@dataclass
class Credentials:
    written: list[tuple[str, str]] = field(default_factory=list)
    """Those that stand in the playbook itself, each with its key."""
    variables: set[str] = field(default_factory=set)
    """The variables that go into a credential, or into a task with `no_log`."""
    by_variable: dict[str, dict[str, Use]] = field(default_factory=dict)
    by_text: dict[str, dict[str, Use]] = field(default_factory=dict)
    """The uses that each variable has, and those within each template."""


@lru_cache(maxsize=8)
def find(documents: tuple[Node, ...]) -> Credentials:
    """Look at whole files, since a bundle holds the other plays of its playbook too."""
    finder = _Finder()
    if any(b"no_log" in each.source.data or may_hold_one(each.source.data) for each in documents):
        for document in documents:
            finder.walk(document, ("",), is_hidden=False)
    found, pending = finder.found, [*finder.found.by_variable]
    while pending:
        if (name := pending.pop()) not in found.variables:
            found.variables.add(name)
            for definition in finder.definitions[name]:
                pending += finder.take(definition, "secret")
    return found


class _Finder:
    def __init__(self) -> None:
        self.found = Credentials()
        self.definitions: dict[str, list[Node]] = defaultdict(list)

    def walk(self, node: Node, path: tuple[str, ...], *, is_hidden: bool) -> set[str]:
        """Return the variables that go into the credentials under a node."""
        key, used = path[-1], set[str]()
        if isinstance(node.value, dict):
            is_hidden = is_hidden or ("no_log" in node.value and node.value["no_log"].value is True)
            for name, child in node.value.items():
                used |= self.walk(child, (*path, name_under(key, name)), is_hidden=is_hidden)
                if key in ("vars", "set_fact"):
                    self.definitions[name].append(child)
            if "loop" in node.value and _item_of(node) in used:
                used |= self.take(node.value["loop"], "secret")
        elif isinstance(node.value, list):
            earlier = ""
            for child in node.value:
                name = name_after("" if key == "secrets" else key, earlier)
                used |= self.walk(child, (*path, name), is_hidden=is_hidden)
                earlier = child.text
        elif is_credential_name(key):
            used = self.take(node, key)
        elif is_hidden and _is_data(node, path):
            used = self.take(node, HIDDEN)
            for text in _EXPRESSION.findall(node.text) if key != "path" else ():
                self.take(Node(text, text, node.source, node.line), HIDDEN, node.text)
        else:
            for name, text in _within(node.text):
                used |= self.take(Node(text, text, node.source, node.line), name, node.text)
        return used

    def take(self, node: Node, key: str, whole: str = "") -> set[str]:
        """Note a credential, which may be part of a `whole` text, and return the variables that go into it."""
        if isinstance(node.value, list):
            return {name for child in node.value for name in self.take(child, key)}
        if is_template(node.text):
            self.found.written += ((key, default) for _, default in _DEFAULT.findall(node.text))
            with suppress(PlaybookError):
                template = Template(node.text, node.where)
                use = self.found.by_text.setdefault(whole or node.text, {}).setdefault(
                    node.text, Use(key, template)
                )
                for name in template.sources:
                    self.found.by_variable.setdefault(name, {})[node.text] = use
                return template.sources
        elif could_be_one(node.value):
            self.found.written.append((key, node.text))
        return set()


def _is_data(node: Node, path: tuple[str, ...]) -> bool:
    if is_template(node.text) and path[-1] in ("path", "argv", "command", "msg"):
        return True
    return not _CARRIERS.isdisjoint(path) and path[-1].lower() not in _MEDIA_TYPES


def _within(text: str) -> Iterator[tuple[str, str]]:
    """Find the credentials that are part of a text, such as `postgres://app:{{ word }}@db`."""
    if not may_hold_one(text):
        return
    expressions, numbers = dict(enumerate(_EXPRESSION.findall(text))), count()
    for found in found_in(_EXPRESSION.sub(lambda _: f"~{next(numbers)}~", text).encode()):
        yield found.name, re.sub(r"~(\d{1,9})~", lambda at: expressions.get(int(at[1]), at[0]), found.value)


def _item_of(task: Node) -> str:
    control = task.value["loop_control"].value if "loop_control" in task.value else None
    return str(control["loop_var"].text) if isinstance(control, dict) and "loop_var" in control else "item"
