"""A request or a reply in any protocol, and the view of it that checks and faults match against."""

import hashlib
import json
from collections.abc import Iterator, Mapping
from functools import lru_cache
from typing import Any

from msgspec import Struct, structs

from cyberlab.model.matching import Repeated, json_in

MAX_RECORDED_BODY = 64 * 1024
MAX_BUFFERED_BODY = 64 * 1024 * 1024

Pairs = dict[str, str | list[str]]
"""Names with their values, such as headers. A name that is repeated has a list."""
Field = str | int | list[str] | Pairs

_BODY_KEYS = ("json", "text")


class Unread(Exception):
    """Something asked about traffic that the lab could not read, so no answer would be true."""


class Message(Struct, frozen=True, array_like=True):
    operation: str
    """Its name for people, such as `POST /jobs`, or `200` for a reply."""
    fields: dict[str, Field]
    """What its protocol says of it, such as `method` and `headers`."""
    body: bytes = b""
    """Without framing or compression. It is empty if it is `unread`."""
    size: int = 0
    """The length of the body as it was sent."""
    unread: str | None = None
    """Why the body is missing."""
    sha256: str | None = None
    """The digest that stands in for a missing body."""
    complete: bool = True
    """False for a stream that is still open, and for a message that was cut off."""

    def recorded(self) -> "Message":
        """Return it as the history keeps it."""
        if len(self.body) <= MAX_RECORDED_BODY:
            return self
        unread = f"it is over the limit of {MAX_RECORDED_BODY >> 10} KiB"
        digest = self.sha256 or hashlib.sha256(self.body).hexdigest()
        return structs.replace(self, body=b"", unread=unread, sha256=digest)


def add_pair(pairs: Pairs, name: str, value: str) -> None:
    earlier = pairs.get(name)
    if earlier is None:
        pairs[name] = value
    elif isinstance(earlier, list):
        earlier.append(value)
    else:
        pairs[name] = [earlier, value]


def values_of(value: str | list[str] | None) -> list[str]:
    return [] if value is None else value if isinstance(value, list) else [value]


def field_views(fields: Mapping[str, Field]) -> dict[str, Any]:
    """Return the fields, with each repeated value marked so that any one of its values matches it."""
    return {
        name: {key: Repeated(each) if type(each) is list else each for key, each in field.items()}
        if type(field) is dict and list in map(type, field.values())
        else field
        for name, field in fields.items()
    }


class MessageView(Mapping[str, Any]):
    """A message's fields, with its body as `text` and `json`. The body is parsed only when it is asked for.

    A body that was not read has no value at all: asking for it raises `Unread`, where `None` would let a check
    such as `request.json != {...}` hold.
    """

    __slots__ = ("_known", "message")

    def __init__(self, message: Message, more: Mapping[str, Any] = {}) -> None:
        self.message = message
        self._known = field_views(message.fields)
        if message.unread:
            self._known |= {"size": message.size, "sha256": message.sha256, "unread": message.unread}
        if not message.complete:
            self._known["complete"] = False
        self._known |= more

    def __getitem__(self, key: str) -> Any:
        if key not in _BODY_KEYS:
            return self._known[key]
        if self.message.unread:
            raise Unread(f"the body of `{self.message.operation}` was not read: {self.message.unread}")
        return self.message.body.decode(errors="replace") if key == "text" else self._json()

    def __iter__(self) -> Iterator[str]:
        yield from self._known
        if not self.message.unread:
            yield from _BODY_KEYS if not _is_unreadable_json(self.message.body) else ("text",)

    def __len__(self) -> int:
        return sum(1 for _ in self)

    def __contains__(self, key: object) -> bool:
        return key in self._known or key in _BODY_KEYS

    def __ror__(self, other: Mapping[str, Any]) -> "MessageView":
        return MessageView(self.message, {**other, **self._known})

    def _json(self) -> Any:
        if _is_unreadable_json(self.message.body):
            raise Unread(
                f"the JSON of `{self.message.operation}` nests too deeply or is not strict; read `text`"
            )
        return _parsed(self.message.body)


_parsed = lru_cache(maxsize=8)(json_in)


def _is_unreadable_json(body: bytes) -> bool:
    """Say whether a service may well take the body for JSON, although it gives a check no data."""
    if _parsed(body) is not None or not body.lstrip(b" \t\r\n\xef\xbb\xbf").startswith((b"{", b"[")):
        return False
    try:
        json.loads(body)
    except RecursionError:
        return True
    except ValueError:
        return False
    return True
