"""Recognises a credential by where it stands: under a name that says so, in a cookie, or in a URL.

No pattern here looks at a byte more than a few times, so any text is read in linear time.

A group that repeats possessively ends in `|(?!)`. Without that, Python before 3.11.5 keeps what its last,
failed round had read, and a credential goes unmasked.
"""

import base64
import html
import json
import re
from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache
from typing import NamedTuple
from urllib.parse import unquote, unquote_plus

_SUFFIX = r"(?:[-_]?(?:\d{1,4}|value|string|base(?:64)?|b64|bin|confirm(?:ation)?))?"
_NAME = re.compile(
    r"(?:token|secret|passwords?|passwd|passphrase|credentials?|authorization|bearer|cookies?"
    r"|(?:api|secret|private|access|signing|hmac|subscription|encryption)[-_ ]?keys?"
    rf"|[-_.]pass|^pass|[-_.]pwd|amz-signature|^\?(?:x-goog-)?signature){_SUFFIX}\Z"
)
_HINTS = ("token", "secret", "pass", "credential", "authorization", "bearer", "cookie", "key", "pwd", "signat")
_END_OF_NAME = re.compile(
    rf"(?:token|secret|pass(?:words?|wd|phrase)?|credentials?|authorization|bearer|cookies?|keys?|pwd|signature)"
    rf"{_SUFFIX}(?![\w-])".encode()
)
_LONGEST_NAME = 80
_NAME_BYTES = b"abcdefghijklmnopqrstuvwxyz0123456789_.-"

# What may follow a name. The first also reads JSON that is itself inside a JSON string.
_QUOTED = re.compile(
    rb"""(?:(?:\\{0,7}["'])?\]? {0,9}(?::|=>) {0,9}|(?: {1,9}= |=(?!. )))\[?b?(?P<quote>\\{0,7}["'])"""
    rb"(?P<value>(?:(?!(?P=quote))(?:[^\\\n]|\\.)|(?!))++)"
)
_NUMBER = re.compile(rb'"\s{0,9}:\s{0,9}(?P<value>\d{4,}+)(?![\w.])')
_ASSIGNED = re.compile(
    rb"""=(?![='])(?P<value>(?:[^\s&"\\<>,;')\]}]|[,;')\]}]++(?![\w.-]{1,80}=)(?=[^\s&"\\<>])|(?!))++)"""
)
_IN_HEADER = re.compile(
    rb"""(?i): ?(?P<value>(?:bearer|basic|token|apikey) [\w+/=.~-]++"""
    rb"""|(?:[\w.-]++=[^\s;,}"'\\]*+(?:; ?)?|(?!))++)"""
)
_IN_LINE = re.compile(rb""": {1,9}(?P<value>[^\s"'\\,{}\[|>&*][^\s"\\,}]*+)(?=["\\]| *+(?:[,}#\r\n]|\Z))""")
_IN_YAML = re.compile(
    rb""": {1,9}(?P<value>[^\s"'{}\[|>&*](?:(?!, *[\w-]{1,80}:| #|[}\]]{1,64}+ *$)[^\n]|(?!))*+)"""
)
_IN_ELEMENT = re.compile(rb">(?P<value>[^<>\s]++)</")
_IN_PART = re.compile(rb'"\r\n\r\n(?P<value>[^\r\n]++)')
_AFTER_OPTION = re.compile(rb"""(?: |["']?, ["']?)(?P<value>[^\s"'\\,\]-][^\s"'\\,\]]*+)""")

_IN_URL = re.compile(rb"""://(?:[^\s/:"\\]*+:(?P<value>[^\s/"\\<>]+)|(?P<token>[\w-]{20,}+))@""")
_SCHEME = re.compile(r"(\w+) +(\S+)")
_NO_VALUES = {"", "null", "none", "nil", "undefined", "true", "false", "yes", "no"}


class Found(NamedTuple):
    name: str
    value: str
    """Without the escapes with which it is spelled between `start` and `end`."""
    start: int
    end: int
    is_number: bool = False


@lru_cache(maxsize=4096)
def is_credential_name(name: str) -> bool:
    """A name counts by its end: `api_token` and `X-Api-Key` do, `token_type` and `Idempotency-Key` not."""
    name = name[-_LONGEST_NAME:].lower()
    return _NAME.search(name) is not None and "idempotency" not in name


def is_credential(name: str, value: object) -> bool:
    return is_credential_name(name) and could_be_one(value)


def could_be_one(value: object) -> bool:
    """Text could. A small number under a credential's name is a count or a fencing token."""
    return isinstance(value, str) or (type(value) is int and value >= 1000)


def name_under(parent: str, key: str) -> str:
    """Any cookie is a credential, and so is the signature of a URL, though no other."""
    if parent.endswith("cookies"):
        return "secret"
    return f"?{key}" if parent == "query" and key.lower().endswith("signature") else key


def name_after(parent: str, earlier: object) -> str:
    """Name an item of a list: by the option that comes before it, as on a command line, or else as the list."""
    return earlier if isinstance(earlier, str) and earlier.startswith("--") else parent


def may_hold_one(data: str | bytes) -> bool:
    """Apply a quick test that most text fails."""
    text = (data if isinstance(data, str) else data.decode("latin-1")).lower().replace("passed", "")
    for hint in _HINTS:
        if hint in text:
            return True
    return "@" in text and "://" in text


def secret_parts(name: str, value: str) -> list[str]:
    """Return what is secret in a credential: a header's token without its scheme, or each cookie's value."""
    name, value = name.lower(), value.strip()
    if name.endswith(("cookie", "cookies")) and "=" in value.rstrip("="):
        cookies = value.split(";")[: 1 if name == "set-cookie" else None]
        return [part for cookie in cookies if (part := cookie.partition("=")[2].strip(' "'))]
    if (found := _SCHEME.fullmatch(value)) and (name.endswith("authorization") or found[1] == "Bearer"):
        return [found[2], *(_login_in(found[2]) if found[1].lower() == "basic" else ())]
    return [value] if value else []


def found_in(data: bytes, *, is_yaml: bool = False) -> Iterator[Found]:
    """Find the credentials in JSON, XML, a form, a URL, a header or a setting, also as a log shows them."""
    if not may_hold_one(data):
        return
    lower, position = data.lower(), 0
    while word := _END_OF_NAME.search(lower, position):
        position = word.end()
        before = lower[max(position - _LONGEST_NAME, 0) : position]
        lead = before.rstrip(_NAME_BYTES)
        name = before[len(lead) :].decode()
        if not is_credential_name(name := name_under("query", name) if lead.endswith((b"?", b"&")) else name):
            continue
        for pattern in _patterns_after(lead, name, is_yaml):
            if found := pattern.match(data, position):
                position, value = found.end(), _decoded(found)
                if value.lower() not in _NO_VALUES:
                    yield Found(name, value, *found.span("value"), pattern is _NUMBER)
                break
    for found in _IN_URL.finditer(data):
        part = found.lastgroup or 0
        yield Found("password", unquote(found[part].decode(errors="replace")), *found.span(part))


def _patterns_after(lead: bytes, name: str, is_yaml: bool) -> Iterator[re.Pattern[bytes]]:
    """`lead` is what stands before the name. It tells a setting from prose such as "invalid token: expired"."""
    yield from (_QUOTED, _NUMBER, _ASSIGNED)
    if name.endswith(("authorization", "cookie")):
        yield _IN_HEADER
    if name.startswith("--"):
        yield _AFTER_OPTION
    elif lead.endswith(b"<"):
        yield _IN_ELEMENT
    elif lead.endswith(b'name="'):
        yield _IN_PART
    elif is_yaml:
        yield _IN_YAML
    elif "-" in name or "_" in name or lead.rstrip(b" -")[-1:] in b"\n{,<>" or lead.endswith(b"\\"):
        yield _IN_LINE


def _decoded(found: re.Match[bytes]) -> str:
    value = found["value"].decode(errors="replace")
    if found.re is _ASSIGNED:
        return unquote_plus(value)
    if found.re is _IN_ELEMENT:
        return html.unescape(value)
    with suppress(ValueError):
        for _ in range(len(found["quote"]).bit_length() if found.re is _QUOTED else 0):
            value = json.loads(f'"{value}"')
    return value.encode(errors="replace").decode()


def _login_in(basic: str) -> Iterator[str]:
    """Yield the password, or else the user, as which some services take an API key."""
    with suppress(ValueError):
        user, colon, password = base64.b64decode(basic, validate=True).decode("latin-1").partition(":")
        if colon and (secret := password or user):
            with suppress(UnicodeError):
                secret = secret.encode("latin-1").decode()
            yield secret
