"""Recognises a credential by where it stands: under a name that says so, in a cookie, or in a URL."""

import base64
import json
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import lru_cache
from urllib.parse import unquote_plus

_LAST_WORDS = (
    r"token|secret|password|passwd|passphrase|credentials?|authorization|bearer|cookies?"
    r"|(?:api|secret|private|access|signing|hmac|subscription)[-_ ]?key|[-_]pass|^pass|[-_]pwd"
)
_NAME = re.compile(rf"(?:{_LAST_WORDS})(?:[-_]?\d+)?\Z", re.IGNORECASE)
_HINTS = re.compile(r"token|secret|pass(?!ed)|credential|authorization|bearer|cookie|key|pwd|://[^/@]*@")

# Each pattern has a name and a value. The first also reads JSON that is itself inside a JSON string.
_PAIRS = (
    re.compile(
        r'(?<!\\)(?P<q>\\{0,3}")(?P<name>[\w.-]{1,80})(?P=q)\s*:\s*'
        r"(?P=q)(?P<value>(?:(?!(?P=q))(?:[^\\]|\\.))+)"
    ),
    re.compile(r'"(?P<name>[\w.-]{1,80})"\s*:\s*(?P<value>\d{4,})\b'),
    re.compile(r"(?<![\w.-])(?P<name>[\w.-]{1,80})=(?P<value>[^\s&\"'\\;,<>()=][^\s&\"'\\;,<>()]*)"),
    re.compile(r"(?P<name>://)[^\s/:@]*:(?P<value>[^\s/@]+)@"),
)
_SCHEME = re.compile(r"(\w+) +(\S+)")


@lru_cache(maxsize=4096)
def is_credential_name(name: str) -> bool:
    """A name counts by its end: `api_token` and `X-Api-Key` do, `token_type` and `Idempotency-Key` not."""
    return _NAME.search(name) is not None


def may_name_a_credential(text: str) -> bool:
    """Apply a quick test that most text fails."""
    return _HINTS.search(text.lower()) is not None


def secret_parts(name: str, value: str) -> list[str]:
    """Return what is secret in a credential: a header's token without its scheme, or each cookie's value."""
    name = name.lower()
    if name.endswith(("cookie", "cookies")) and "=" in value:
        cookies = value.split(";")[: 1 if name == "set-cookie" else None]
        return [part for cookie in cookies if (part := cookie.partition("=")[2].strip(' "'))]
    if name.endswith("authorization") and (found := _SCHEME.fullmatch(value)):
        return [found[2], *(_password_in(found[2]) if found[1].lower() == "basic" else ())]
    return [value] if value else []


def replace_in_text(text: str, replace: Callable[[str, str, str], str]) -> str:
    """Find the credentials of JSON, a query, a form or a URL. `replace` gets name, value and its spelling."""

    def substitute(found: re.Match[str]) -> str:
        name, spelled = found["name"], found["value"]
        if not (name == "://" or is_credential_name(name)) or "{{" in spelled:
            return found[0]
        new = replace(name, _decoded(found), spelled)
        if found.re is _PAIRS[1] and new != spelled:
            new = f'"{new}"'
        return text[found.start() : found.start("value")] + new + text[found.end("value") : found.end()]

    if may_name_a_credential(text):
        for pattern in _PAIRS:
            text = pattern.sub(substitute, text)
    return text


def _decoded(found: re.Match[str]) -> str:
    value = found["value"]
    if found.re is not _PAIRS[0]:
        return unquote_plus(value)
    with suppress(ValueError):
        for _ in range(len(found["q"]).bit_length()):
            value = json.loads(f'"{value}"')
    return value.encode(errors="replace").decode()


def _password_in(basic: str) -> Iterator[str]:
    with suppress(ValueError):
        if password := base64.b64decode(basic, validate=True).decode().partition(":")[2]:
            yield password
