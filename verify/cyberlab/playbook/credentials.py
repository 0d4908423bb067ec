"""Finds where a playbook puts credentials, so that they can be masked before the task that uses one has run."""

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field

from cyberlab.model.credentials import is_credential_name, may_name_a_credential
from cyberlab.playbook.document import Node
from cyberlab.playbook.source import PlaybookError
from cyberlab.playbook.template import Template, is_template


@dataclass
class Credentials:
    written: list[tuple[str, str]] = field(default_factory=list)
    """Those that stand in the playbook itself, each with its key."""
    variables: set[str] = field(default_factory=set)
    """The variables that go into a credential, or into a task with `no_log`."""


def find(documents: Iterable[Node]) -> Credentials:
    found = Credentials()
    definitions: dict[str, set[str]] = {}

    def walk(node: Node, key: str, *, is_hidden: bool) -> None:
        if isinstance(node.value, dict):
            is_hidden = is_hidden or ("no_log" in node.value and node.value["no_log"].value is True)
            for name, child in node.value.items():
                walk(child, "cookie" if key == "cookies" else name, is_hidden=is_hidden)
        elif isinstance(node.value, list):
            for child in node.value:
                walk(child, "" if key == "secrets" else key, is_hidden=is_hidden)
        elif is_template(node.text):
            with suppress(PlaybookError):
                names = Template(node.text, node.where).names
                definitions.setdefault(key, set()).update(names)
                found.variables |= names if is_hidden or is_credential_name(key) else set()
        elif is_credential_name(key) and node.value is not None and not isinstance(node.value, bool):
            found.written.append((key, node.text))

    documents = list(documents)
    if any(map(_may_hold_one, documents)):
        for document in documents:
            walk(document, "", is_hidden=False)
    while more := {name for each in found.variables for name in definitions.get(each, ())} - found.variables:
        found.variables |= more
    return found


def _may_hold_one(document: Node) -> bool:
    return b"no_log" in document.source.data or may_name_a_credential(document.source.data.decode("latin-1"))
