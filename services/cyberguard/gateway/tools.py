"""The tool registry: the one place that names, describes and types what a caller or an agent may do."""

import uuid
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

import msgspec

from cyberguard.protocol import Json, Message

Request = TypeVar("Request", bound=Message)


@dataclass(frozen=True)
class Tool(Generic[Request]):
    name: str
    """As in its route, `POST /tools/NAME`."""
    description: str
    request: type[Request]
    run: Callable[[Request], Awaitable[object]]

    def listing(self) -> Json:
        (reference,), definitions = msgspec.json.schema_components([self.request])
        schema = definitions.pop(reference["$ref"].rpartition("/")[2])
        return {
            "name": self.name.replace("/", "_"),
            "path": f"/tools/{self.name}",
            "description": self.description,
            "input_schema": schema | ({"$defs": definitions} if definitions else {}),
        }


AnyTool = Tool[Any]


def new_call_id() -> str:
    return f"call-{uuid.uuid4().hex}"
