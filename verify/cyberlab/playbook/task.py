"""A task as it is loaded: a module with its arguments, or a group of further tasks."""

from dataclasses import dataclass, field
from typing import Any

from cyberlab.modules.base import Module
from cyberlab.playbook.expect import Expectation
from cyberlab.playbook.model import Keywords
from cyberlab.playbook.source import Where


@dataclass(slots=True)
class Step:
    module: Module[Any]
    arguments: Any
    expect: Expectation | None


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
