"""The tool registry: the one place that names, describes and types what a caller or an agent may do."""

import uuid
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from enum import Enum, auto
from typing import Any, Generic, TypeVar

import msgspec

from cyberguard.protocol import Json, Message

Request = TypeVar("Request", bound=Message)


class Effect(Enum):
    """What a call can change. An agent's host decides by this whether to ask its user first."""

    READS = auto()
    RECORDS = auto()
    """Each call adds a record, and changes nothing else."""
    PROPOSES = auto()
    """A call adds a proposal, and a repeat finds that proposal."""
    EXECUTES = auto()
    """A call changes a target, and a repeat does not change it again."""


@dataclass(frozen=True)
class Tool(Generic[Request]):
    name: str
    """The NAME in its route, `POST /tools/NAME`."""
    description: str
    request: type[Request]
    run: Callable[[Request], Awaitable[object]]
    effect: Effect

    def listing(self) -> Json:
        (reference,), definitions = msgspec.json.schema_components([self.request])
        return {
            "name": self.name.replace("/", "_"),
            "path": f"/tools/{self.name}",
            "description": self.description,
            "input_schema": _plain(reference, definitions),
            "read_only": self.effect is Effect.READS,
            "destructive": self.effect is Effect.EXECUTES,
            "idempotent": self.effect is not Effect.RECORDS,
        }


def _plain(schema: Any, definitions: Json) -> Any:
    """Rewrite a schema without references or look-aheads, which not every reader of schemas knows."""
    if isinstance(schema, list):
        return [_plain(each, definitions) for each in schema]
    if not isinstance(schema, dict):
        return schema
    own = {key: _plain(value, definitions) for key, value in schema.items()}
    if isinstance(own.get("pattern"), str):
        own["pattern"] = own["pattern"].replace(r"$(?!\n)", "$")  # only Python's `$` lets a newline follow
    if reference := own.pop("$ref", None):
        return _plain(definitions[reference.rpartition("/")[2]], definitions) | own
    return own


AnyTool = Tool[Any]


def new_call_id() -> str:
    return f"call-{uuid.uuid4().hex}"
