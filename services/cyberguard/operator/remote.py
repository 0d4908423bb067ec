"""One request to a service, by the services' own outbound rules: loopback alone, no redirect, no proxy,
bounded time and size, and never sent twice.
"""

import json
import signal
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager
from dataclasses import dataclass, field
from typing import TypeVar

import click
import msgspec
import requests
from requests.adapters import HTTPAdapter
from urllib3.exceptions import HTTPError

from cyberguard.errors import Refusal
from cyberguard.operator.display import visible
from cyberguard.protocol import Complaint
from cyberguard.web.decoding import decode
from cyberguard.web.origin import Origin
from cyberguard.web.routes import MIB

MAX_REPLY = 16 * MIB

T = TypeVar("T")


class Refused(click.ClickException):
    exit_code = 1


class Unanswered(click.ClickException):
    exit_code = 3


@dataclass(frozen=True)
class Remote:
    name: str
    origin: Origin
    token: str = field(repr=False)
    timeout: float

    def get(self, path: str, kind: type[T], **query: object) -> T:
        return self._ask(requests.Request("GET", self.origin + path, params=query), kind, "")

    def post(self, path: str, body: object, kind: type[T], headers: Mapping[str, str] | None = None) -> T:
        request = requests.Request(
            "POST",
            self.origin + path,
            {"Content-Type": "application/json", **(headers or {})},
            data=json.dumps(msgspec.to_builtins(body)),
        )
        return self._ask(
            request, kind, ". The request may have arrived, and was not sent again: look before you repeat it"
        )

    def _ask(self, request: requests.Request, kind: type[T], caution: str) -> T:
        request.headers["Authorization"] = f"Bearer {self.token}"
        try:
            status, data = self._exchange(request)
            if status == 200:
                return decode(data, kind)
            trouble = f"a reply with status {status}"
            if status >= 400 and data.startswith(b'{"error"'):
                refusal = decode(data, Complaint)
                trouble = f"{refusal.reason} ({refusal.error})"
                if status < 500:
                    raise Refused(visible(f"the {self.name} refused: {trouble}"))
        except Refusal as error:
            trouble = f"an unusable reply: {error}"
        except (OSError, HTTPError) as error:
            cause = _first_cause(error)
            if isinstance(cause, ConnectionRefusedError):
                raise Unanswered(
                    f"no {self.name} listens at {self.origin}. Is CYBERGUARD_{self.name.upper()}_URL right?"
                ) from None
            trouble = str(cause)
        raise Unanswered(visible(f"from the {self.name} at {self.origin}: {trouble}{caution}"))

    def _exchange(self, request: requests.Request) -> tuple[int, bytes]:
        """Redirects, proxy variables and .netrc are a session's doing, so a bare adapter has none of them."""
        with (
            _deadline(self.timeout),
            closing(HTTPAdapter(max_retries=0)) as adapter,
            adapter.send(request.prepare(), stream=True) as response,
        ):
            data = response.raw.read(MAX_REPLY + 1, decode_content=False)
        if len(data) > MAX_REPLY:
            raise OSError(f"a reply over the limit of {MAX_REPLY // MIB} MiB")
        return response.status_code, data


@contextmanager
def _deadline(seconds: float) -> Iterator[None]:
    """The timeout of `requests` starts afresh with every byte that arrives. This one does not."""

    def expire(*_: object) -> None:
        raise OSError(f"no whole reply within {seconds:g} s")

    before = signal.signal(signal.SIGALRM, expire)
    signal.setitimer(signal.ITIMER_REAL, seconds)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, before)


def _first_cause(error: BaseException) -> BaseException:
    while earlier := error.__cause__ or error.__context__:
        error = earlier
    return error
