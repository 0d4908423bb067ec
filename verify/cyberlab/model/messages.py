"""A request or a reply in any protocol, and the view of it that checks and faults match against."""

import hashlib
import json
from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import lru_cache
from typing import Any

from msgspec import Struct, structs

from cyberlab.model.matching import Repeated, json_in

MAX_RECORDED_BODY = 64 * 1024
MAX_BUFFERED_BODY = 64 * 1024 * 1024

Pairs = dict[str, str | list[str]]
"""Names with their values, such as headers. A name that is repeated has a list."""
Field = str | bool | int | list[str] | Pairs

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

    @property
    def digest(self) -> str:
        """The SHA-256 of its body, whether or not that is still at hand."""
        return self.sha256 or hashlib.sha256(self.body).hexdigest()

    @property
    def may_hide_a_call(self) -> bool:
        """Whether it has only its method and path for a name, because a body that may say more was not read."""
        if self.unread in (None, over_the_limit(MAX_RECORDED_BODY)) or "path" not in self.fields:
            return False
        headers = self.fields["headers"]
        kind = str(headers.get("content-type")) if isinstance(headers, dict) else ""
        is_unnamed = self.operation.endswith(f" {self.fields['path']}")
        return is_unnamed and any(each in kind for each in ("json", "graphql", "urlencoded"))

    def require_operation(self, pattern: str) -> None:
        """Raise `Unread` if the pattern asks for a call, and this may be one."""
        if self.may_hide_a_call and " /" not in pattern:
            raise Unread(f"the body that may name the call in `{self.operation}` was not read: {self.unread}")

    def recorded(self) -> "Message":
        """Return it as the history keeps it."""
        if len(self.body) <= MAX_RECORDED_BODY:
            return self
        return structs.replace(self, body=b"", unread=over_the_limit(MAX_RECORDED_BODY), sha256=self.digest)


def over_the_limit(limit: int) -> str:
    """Say why a body that is too large is `unread`."""
    size = f"{limit >> 20} MiB" if limit == MAX_BUFFERED_BODY else f"{limit >> 10} KiB"
    return f"it is over the limit of {size}"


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


class Headers(dict[str, Any]):
    """Its names are in lower case, and it is asked in any."""

    def __missing__(self, name: object) -> Any:
        if isinstance(name, str) and name != name.lower():
            return self[name.lower()]
        raise KeyError(name)

    def __contains__(self, name: object) -> bool:
        return isinstance(name, str) and super().__contains__(name.lower())

    def get(self, name: str, default: Any = None, /) -> Any:
        return self[name] if name in self else default  # noqa: SIM401


def field_view(name: str, field: Field) -> Any:
    """Return a field with each repeated value marked, so that any one of its values matches it."""
    if type(field) is not dict:
        return field
    if list in map(type, field.values()):
        field = {key: Repeated(each) if type(each) is list else each for key, each in field.items()}
    return Headers(field) if name == "headers" else field


class MessageView(Mapping[str, Any]):
    """A message's fields, with its body as `text` and `json`. The body is parsed only when it is asked for.

    A body that was not read has no value at all: asking for it, or for the whole message, raises `Unread`.
    `None` would let a check such as `request.json != {...}` hold.
    """

    __slots__ = ("_message", "_more")

    def __init__(self, message: Message, more: Mapping[str, Any] = {}) -> None:
        self._message = message
        self._more = more if message.complete and not message.unread else {**notes_on(message), **more}

    def __getitem__(self, key: str) -> Any:
        message = self._message
        if key in self._more:
            return self._more[key]
        if key in ("size", "sha256"):
            return message.size if key == "size" else message.digest
        if key not in _BODY_KEYS:
            return field_view(key, message.fields[key])
        if message.unread:
            raise Unread(f"the body of `{message.operation}` was not read: {message.unread}")
        if key == "text":
            return message.body.decode(errors="replace")
        if (data := _parsed(message.body)) is None and _looks_like_json(message.body):
            raise Unread(f"the JSON of `{message.operation}` nests too deeply or is not strict; read `text`")
        return data

    def __iter__(self) -> Iterator[str]:
        return iter(dict.fromkeys((*self._message.fields, *self._more, *_BODY_KEYS)))

    def __len__(self) -> int:
        return sum(1 for _ in self)

    def __contains__(self, key: object) -> bool:
        return key in _BODY_KEYS or key in self._message.fields or key in self._more

    def __ror__(self, other: Mapping[str, Any]) -> "MessageView":
        own = {key: value for key, value in other.items() if key not in self}
        return MessageView(self._message, {**own, **self._more})

    def __repr__(self) -> str:
        return repr(dict(self))


def notes_on(message: Message) -> dict[str, Any]:
    """Return what stands in for a body that is missing or cut off."""
    notes = {"size": message.size, "sha256": message.sha256, "unread": message.unread} if message.unread else {}
    return notes if message.complete else notes | {"complete": False}


def readable(mapping: Mapping[str, Any]) -> Mapping[str, Any]:
    """Return a mapping for people to see: a message's view without the body that it cannot give."""
    if type(mapping) is not MessageView:
        return mapping
    parts = {}
    for key in mapping:
        with suppress(Unread):
            parts[key] = mapping[key]
    return parts


_parsed = lru_cache(maxsize=8)(json_in)


def _looks_like_json(body: bytes) -> bool:
    """Say whether a service may well take the body for JSON, although it gives a check no data."""
    if not body.lstrip(b" \t\r\n\xef\xbb\xbf\xff\xfe\0").startswith((b"{", b"[")):
        return False
    try:
        json.loads(body, strict=False)
    except RecursionError:
        return True
    except UnicodeError:
        return _looks_like_json(body.decode(errors="replace").encode())
    except json.JSONDecodeError:
        return False
    except ValueError:  # a number with too many digits
        return True
    return True
