"""From an `http` task's arguments to a request, and from its reply to the task's result."""

import re
from collections.abc import Mapping
from contextlib import suppress
from datetime import UTC, datetime
from typing import Any
from urllib.parse import quote, urlencode

import msgspec

from cyberlab.model.errors import CouldNotRun
from cyberlab.model.messages import Message, MessageView, values_of
from cyberlab.playbook.modules import MODULES, Http
from cyberlab.protocols.http import composing
from cyberlab.rpc.calls import HttpOutcome

_LEGAL_IN_A_TARGET = "/?&=%:@!$'()*+,;"
_encode_json = msgspec.json.Encoder(enc_hook=dict).encode


def compose(task: Http, port: int) -> bytes:
    if not task.path.startswith("/"):
        raise CouldNotRun(f"`path` must start with a slash, and {task.path!r} does not")
    if task.json is not msgspec.UNSET and task.body is not None:
        raise CouldNotRun("give `json` or `body`, not both")
    method, target, headers = task.method.upper(), quote(task.path, _LEGAL_IN_A_TARGET), {}
    if query := {name: value for name, value in task.query.items() if value is not None}:
        target += ("&" if "?" in target else "?") + urlencode(query, doseq=True)
    if task.bearer is not None:
        headers["Authorization"] = f"Bearer {task.bearer}"
    if task.cookies:
        for name, value in task.cookies.items():
            if ";" in name + value or "=" in name:
                raise CouldNotRun(f"the cookie {name!r} has a character that would make it two")
        headers["Cookie"] = "; ".join(f"{name}={value}" for name, value in task.cookies.items())
    if task.json is not msgspec.UNSET:
        headers["Content-Type"], body = "application/json", _encode_json(task.json)
    else:
        body = (task.body or "").encode()
    headers |= {name: value for name, value in task.headers.items() if value is not None}
    return composing.request(
        method, target, port, headers, body if body or method in ("POST", "PUT", "PATCH") else None
    )


def result_of(outcome: HttpOutcome) -> Mapping[str, Any]:
    if outcome.reply is None:
        return dict.fromkeys(MODULES["http"].result) | {"error": outcome.error}
    return MessageView(outcome.reply, {"cookies": _cookies(outcome.reply), "error": None})


def _cookies(reply: Message) -> dict[str, str]:
    """Return the cookies that a reply sets, without those that it removes."""
    headers, cookies = reply.fields["headers"], {}
    assert isinstance(headers, dict)
    for line in values_of(headers.get("set-cookie")):
        (name, _, value), *rest = (part.strip().partition("=") for part in line.split(";"))
        cookies[name.strip()] = value.strip()
        if _has_expired({key.lower(): setting for key, _, setting in rest}):
            del cookies[name.strip()]
    return cookies


def _has_expired(attributes: Mapping[str, str]) -> bool:
    from email.utils import parsedate_to_datetime

    if re.fullmatch(r"-?[0-9]{1,18}", attributes.get("max-age", "")):
        return int(attributes["max-age"]) <= 0
    with suppress(ValueError, OverflowError):
        return parsedate_to_datetime(attributes.get("expires", "")).replace(tzinfo=UTC) <= datetime.now(UTC)
    return False
