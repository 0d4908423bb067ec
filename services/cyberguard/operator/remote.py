"""One request from an operator's command to a service, with each failure as a message and an exit code."""

import asyncio
from collections.abc import Mapping
from contextlib import closing
from dataclasses import dataclass, field
from typing import Any, TypeVar

import click

from cyberguard.operator.display import visible
from cyberguard.protocol import ErrorReply
from cyberguard.web.client import Answer, Client, NoAnswer, NotListening
from cyberguard.web.origin import Origin

T = TypeVar("T")


class Refused(click.ClickException):
    exit_code = 1

    def __init__(self, message: str, error: str | None = None) -> None:
        """`error` is the service's code for its refusal."""
        super().__init__(message)
        self.error = error


class Unanswered(click.ClickException):
    exit_code = 3


@dataclass(frozen=True)
class Remote:
    name: str
    origin: Origin
    token: str = field(repr=False)
    timeout: float

    def get(self, path: str, kind: type[T], **query: object) -> T:
        return self._ask("GET", path, kind, query=query)

    def post(self, path: str, body: object, kind: type[T], headers: Mapping[str, str] | None = None) -> T:
        return self._ask("POST", path, kind, json=body, headers=headers)

    def _ask(self, method: str, path: str, kind: type[T], **details: Any) -> T:
        try:
            answer = asyncio.run(self._exchange(method, path, details))
            if answer.status < 400 or not answer.data.startswith(b'{"error"'):
                return answer.ok(kind)
            refusal = answer.json(ErrorReply)
            problem = f"{refusal.reason} ({refusal.error})"
            if answer.status < 500:
                raise Refused(visible(f"the {self.name} refused: {problem}"), refusal.error)
        except NotListening:
            raise Unanswered(
                f"no {self.name} listens at {self.origin}. Is CYBERGUARD_{self.name.upper()}_URL right?"
            ) from None
        except NoAnswer as error:
            problem = str(error)
        if method == "POST":
            problem += ". The request may have arrived, and was not sent again: check before you repeat it"
        raise Unanswered(visible(f"from the {self.name} at {self.origin}: {problem}"))

    async def _exchange(self, method: str, path: str, details: Mapping[str, Any]) -> Answer:
        with closing(Client(self.origin, timeout=self.timeout)) as client:
            return await client.request(method, path, token=self.token, **details)
