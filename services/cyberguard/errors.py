"""How a service refuses a request. Over HTTP: `{"error": code, "reason": sentence, ...facts}`."""

from typing import ClassVar


class Refusal(Exception):
    http_status: ClassVar[int]

    def __init__(self, code: str, reason: str, **facts: object) -> None:
        super().__init__(reason)
        self.code = code
        self.reason = reason
        self.facts = facts


class Malformed(Refusal):
    http_status = 400


class Unauthenticated(Refusal):
    http_status = 401


class Forbidden(Refusal):
    http_status = 403


class NotFound(Refusal):
    http_status = 404


class Conflict(Refusal):
    http_status = 409


class TooLarge(Refusal):
    http_status = 413


class Invalid(Refusal):
    http_status = 422


class Unavailable(Refusal):
    """A failure that is not the caller's fault; the same request may succeed later."""

    http_status = 503
