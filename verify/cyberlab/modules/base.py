"""What a module is. It gives a task its meaning, and knows nothing of the connection that carries it out."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Set
from dataclasses import dataclass, field
from typing import Any, ClassVar, Generic, TypeVar

from cyberlab.errors import CouldNotRun
from cyberlab.playbook import shapes
from cyberlab.playbook.document import Node
from cyberlab.playbook.expect import Mismatch
from cyberlab.playbook.session import Session
from cyberlab.playbook.source import Where
from cyberlab.playbook.template import Scope

Arguments = TypeVar("Arguments")
Result = dict[str, Any]

_TELL_OF_TROUBLE = ("error", "rc", "running", "exit_code")


@dataclass(slots=True)
class Invocation:
    session: Session
    scope: Scope
    where: Where
    judged_by: Set[str] | None
    """The words of the task's `expect` and `until`, if it has either."""
    no_log: bool
    mismatches: list[Mismatch] = field(default_factory=list)
    """What a module that is itself a check found wrong."""
    says: str | None = None
    """A message for whoever reads the output."""

    def checked(self, result: Result) -> Result:
        """Trouble stops the play. In a check it is a failure, unless the check is about that."""
        if error := result["error"]:
            if self.judged_by is None:
                raise CouldNotRun(error)
            if self.judged_by.isdisjoint(_TELL_OF_TROUBLE):
                self.mismatches.append(Mismatch(self.where, f"error: {error}"))
        return result


class Module(ABC, Generic[Arguments]):
    name: ClassVar[str]
    arguments: ClassVar[Any]
    """The type that its part of a task is read as."""
    result: ClassVar[tuple[str, ...]] = ()
    """The names in its result, which `expect` can match."""
    checks: ClassVar[bool] = False
    """Whether it is a check even without `expect`."""
    service_key: ClassVar[str] = "service"
    """The argument that names a service, if it has one."""

    def read(self, node: Node, context: shapes.Context) -> Arguments:
        arguments: Arguments = shapes.read(self.arguments, node, context)
        return arguments

    def defines(self, arguments: Arguments) -> Mapping[str, Any]:
        """The variables that it sets."""
        return {}

    def summary(self, arguments: Arguments) -> str:
        """A name for a task that has none."""
        return self.name

    @abstractmethod
    async def run(self, arguments: Arguments, invocation: Invocation) -> Result: ...


def written(arguments: shapes.Templated[Any], *keys: str) -> str:
    """Those of a task's arguments that are given, as the playbook spells them."""
    entries = arguments.node.value if isinstance(arguments.node.value, dict) else {}
    return " ".join(entries[key].text for key in keys if key in entries and entries[key].text)
