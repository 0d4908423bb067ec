"""What a service declares: routes, the roles that each needs, and what a handler gets and returns."""

from collections.abc import Awaitable, Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal, TypeVar

from cyberguard import chain
from cyberguard.errors import Forbidden, Invalid, Unauthenticated
from cyberguard.protocol import Id
from cyberguard.web.decoding import convert, decode

MIB = 1024 * 1024

T = TypeVar("T")

Role = Callable[[Mapping[str, str]], str]
"""A role takes a request's headers and names the caller, or raises a refusal."""


def bearer(tokens: Mapping[str, str]) -> Role:
    """Admit the holder of any of these tokens, under the name that it is listed by."""

    def check(headers: Mapping[str, str]) -> str:
        scheme, _, offered = headers.get("Authorization", "").partition(" ")
        holders = [name for name, token in tokens.items() if chain.same(offered.strip(), token)]
        if scheme.lower() != "bearer" or not holders:
            raise Unauthenticated("bad_token", "this route needs a valid bearer token of its role")
        return holders[0]

    return check


def approver(secret: str) -> Role:
    def check(headers: Mapping[str, str]) -> str:
        if not chain.same(headers.get("X-Approval-Secret", ""), secret):
            raise Forbidden("bad_approval_secret", "this route needs a valid X-Approval-Secret header")
        return "approver"

    return check


@dataclass(frozen=True, slots=True)
class Call:
    """An authenticated request."""

    callers: Sequence[str]
    segments: Mapping[str, str]
    parameters: Mapping[str, Sequence[bytes]]
    data: bytes

    def id(self, name: str) -> str:
        return convert(self.segments[name], Id, name)

    def body(self, kind: type[T]) -> T:
        return decode(self.data or b"{}", kind)

    def query(self, kind: type[T]) -> T:
        for name, values in self.parameters.items():
            if len(values) > 1:
                raise Invalid("invalid_query", f"query: `{name}` is given more than once")
        given = {name: value.decode(errors="replace") for name, (value,) in self.parameters.items() if value}
        return convert(given, kind, "query", strict=False)


@dataclass(frozen=True, slots=True)
class Reply:
    """A reply with its own status, headers or bytes. Pieces are sent as they are produced."""

    content: bytes | Iterable[bytes]
    status: int = 200
    headers: Mapping[str, str] = field(default_factory=dict)


@dataclass(frozen=True, slots=True)
class Route:
    method: Literal["GET", "POST"]
    path: str
    """The path has a `{name}` for each segment that `Call.id` reads."""
    handler: Callable[[Call], Awaitable[object]]
    roles: Sequence[Role]
    """Every role must admit the caller. There is no default: an open route says so with `()`."""
    max_body: int = MIB


async def alive(_: Call) -> object:
    return {"status": "ok"}
