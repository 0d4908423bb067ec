"""A task as it is loaded: a module with its arguments, or a group of further tasks."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass, field
from typing import Any

from cyberlab.playbook.document import Node
from cyberlab.playbook.language import Keywords
from cyberlab.playbook.modules import Module
from cyberlab.playbook.shapes import Conditions, Context, Templated, check_key, mapping
from cyberlab.playbook.source import Where
from cyberlab.playbook.template import Template

_KINDS: dict[str, Any] = {
    "status": int | list[int] | None,
    "headers": dict[str, str | list[str]],
    "cookies": dict[str, str],
    "text": str,
    "stdout": str,
    "stderr": str,
}


class Expectation:
    def __init__(self, node: Node, fields: Collection[str], context: Context) -> None:
        """`fields` are the names in the module's result."""
        entries = dict(mapping(node))
        if not entries:
            raise node.error("an empty `expect` cannot fail")
        for key, child in entries.items():
            check_key(key, child, [*fields, "that"])
        that = entries.pop("that", None)
        self.conditions = Conditions.from_node(that, context) if that else Conditions()
        self.values: dict[str, Templated[Any]] = {
            key: Templated(_KINDS.get(key, Any), child, context) for key, child in entries.items()
        }


@dataclass(slots=True)
class Step:
    module: Module
    arguments: Any
    templates: list[Template]
    """Those in its arguments."""
    expect: Expectation | None

    @property
    def is_check(self) -> bool:
        return self.expect is not None or self.module.name == "assert"


@dataclass(slots=True)
class Group:
    """A `block` or an import; or with `together`, a `parallel`."""

    tasks: list["Task"]
    always: list["Task"] = field(default_factory=list)
    together: bool = False


@dataclass(slots=True)
class Task:
    where: Where
    keywords: Keywords
    body: Step | Group

    @property
    def inner(self) -> list["Task"]:
        return [] if isinstance(self.body, Step) else [*self.body.tasks, *self.body.always]


def has_tag(wanted: Collection[str], tags: str | list[str]) -> bool:
    return any(tag in wanted for tag in ([tags] if isinstance(tags, str) else tags))


def any_has_tag(wanted: Collection[str], tasks: Iterable[Task]) -> bool:
    """Look at the tasks, and at every task inside them."""
    return any(has_tag(wanted, task.keywords.tags) or any_has_tag(wanted, task.inner) for task in tasks)
