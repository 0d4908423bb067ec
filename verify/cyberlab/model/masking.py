"""Keeps secrets and credentials out of everything that a run prints or stores.

A secret has a name, and reads `[secret:NAME]`. A credential is recognised by where it stands, and reads
`[credential:N]`, with one number for each value. Either is then masked wherever it appears, also as JSON, a URL
or Base64 carries it. A credential too short to tell from ordinary text is masked only where it was recognised.
"""

import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from itertools import count
from typing import Any
from urllib.parse import parse_qsl

from cyberlab.model import credentials
from cyberlab.model.credentials import is_credential
from cyberlab.model.matching import json_in
from cyberlab.model.messages import readable
from cyberlab.model.spellings import DISTINCT, SHORTEST, Span, Spellings

_SHORTEST_MIXED = 6
"""For a credential that is neither a plain word nor a number."""
_LABEL = re.compile(r"\[(?:secret|credential)(?::[\w-]{1,200})?\]")
_LABELS = re.compile(_LABEL.pattern.encode())
_IS_NO_VALUE = re.compile(r"\[(?:secret|credential)\b|\{\{|\{%")


class Masker:
    def __init__(self, secrets: Mapping[str, str] = {}) -> None:
        self.secrets: dict[str, str] = {}
        self._labels: dict[str, str] = {}
        self._numbers = count(1)
        self._masked_everywhere: set[str] = set()
        self._spellings = Spellings()
        self._of_secrets = Spellings()
        for name, value in secrets.items():
            self.add_secret(name, value)

    def add_secret(self, name: str, value: str) -> None:
        self.secrets[name] = value
        self._labels[value] = f"[secret:{name}]"
        self._masked_everywhere.add(value)
        self._spellings.add(value, self._labels[value])
        self._of_secrets.add(value, name)

    def add_credential(self, name: str, value: str, *, is_given: bool = False) -> None:
        """`is_given` is for one from the command line, which is masked everywhere even if it is short."""
        for part in credentials.secret_parts(name, value):
            if part in self._masked_everywhere or _LABEL.search(part):
                continue
            label = self._labels[part] = self._labels.get(part) or f"[credential:{next(self._numbers)}]"
            is_plain = part.isalpha() or part.isdigit()
            if len(part) >= (SHORTEST if is_given else DISTINCT if is_plain else _SHORTEST_MIXED):
                self._masked_everywhere.add(part)
                self._spellings.add(part, label)

    def learn(self, value: object, name: str = "", *, is_given: bool = False) -> None:
        """Look for credentials in text or data that stands under `name`."""
        if is_credential(name, value):
            self.add_credential(name, str(value), is_given=is_given)
        elif isinstance(value, str | bytes):
            for found in _found_in(value if isinstance(value, bytes) else _encoded(value)):
                self.add_credential(found.name, found.value, is_given=is_given)
        elif isinstance(value, Mapping):
            for key, item in readable(value).items():
                self.learn(item, credentials.name_under(name, key), is_given=is_given)
        elif isinstance(value, list):
            for earlier, item in zip([None, *value], value, strict=False):
                self.learn(item, credentials.name_after(name, earlier), is_given=is_given)

    def hide(self, value: object) -> None:
        """Take all the text in a value as credentials. Text that is a form or JSON has further text in it."""
        if isinstance(value, str):
            self.add_credential("", value)
            self.learn(value)
            for _, part in parse_qsl(value.partition("?")[2] or value):
                self.add_credential("", part)
            if isinstance(data := json_in(_encoded(value)), dict | list):
                self.hide(data)
        elif isinstance(value, Mapping | list):
            for item in readable(value).values() if isinstance(value, Mapping) else value:
                self.hide(item)

    def text(self, text: str) -> str:
        if text.isascii() and not (self._masked_everywhere or credentials.may_hold_one(text)):
            return text
        return self.raw(_encoded(text)).decode(errors="replace")

    def changes(self, text: str) -> bool:
        return self.text(text) != text

    def raw(self, data: bytes) -> bytes:
        """Mask a file or a log. Bytes that are not text stay as they are."""
        return self._masked(data, _found_in(data))

    def after_a_cut(self, data: bytes) -> bytes:
        """Mask the end of some longer output, which may begin in the middle of a credential."""
        rest = self._spellings.rest_at_start_of(data)
        return rest.label.encode() + self.raw(data[rest.end :]) if rest else self.raw(data)

    def data(self, value: Any, name: str = "") -> Any:
        """Mask JSON-like data. A number that holds a secret, such as a PIN, becomes text."""
        if isinstance(value, Mapping):
            items = readable(value).items()
            return {self.text(key): self.data(item, credentials.name_under(name, key)) for key, item in items}
        if isinstance(value, list):
            return [self.data(item, name) for item in value]
        if value is None or isinstance(value, bool):
            return value
        data = _encoded(text := str(value))
        whole = [credentials.Found(name, text, 0, len(data))]
        masked = self._masked(data, whole if is_credential(name, value) else _found_in(data))
        return value if masked == data and not isinstance(value, str) else masked.decode(errors="replace")

    def may_change(self, data: bytes) -> bool:
        """Apply a quick test to JSON or text. If it fails, there is nothing to mask."""
        return credentials.may_hold_one(data) or self.finds_any(data)

    def finds_any(self, data: bytes) -> bool:
        """Say whether anything that is masked everywhere occurs in the data."""
        return bool(self._masked_everywhere) and any(self._spellings.found_in(data))

    def secret_in(self, data: bytes) -> str | None:
        """Return the name of a secret that the data holds, if it holds one."""
        return next((span.label for span in self._of_secrets.found_in(data)), None)

    def _masked(self, data: bytes, recognised: Iterable[credentials.Found]) -> bytes:
        """Where two values overlap, the longer one's label stands for both, or else each gets its own."""
        spans = [span for found in recognised for span in self._spans_of(found, data)]
        spans += self._spellings.found_in(data) if self._masked_everywhere else ()
        if not spans:
            return data
        spans += (Span(*label.span(), label[0].decode()) for label in _LABELS.finditer(data))
        pieces, position = list[bytes](), 0
        for start, end, label in sorted(spans, key=lambda span: (span.start, -span.end)):
            if end > position:
                pieces += data[position:start], label.encode()
                position = end
        return b"".join([*pieces, data[position:]])

    def _spans_of(self, found: credentials.Found, data: bytes) -> Iterator[Span]:
        spelled = data[found.start : found.end]
        as_spelled = spelled.decode(errors="replace")
        value, position = as_spelled if as_spelled in self._labels else found.value, 0
        self.add_credential(found.name, value)
        for part in credentials.secret_parts(found.name, value):
            if not (label := self._labels.get(part)):
                continue
            if part == value:
                yield Span(found.start, found.end, f'"{label}"' if found.is_number else label)
            elif part in value:  # which the password in `Basic ...` is not
                start = _start_of(_encoded(part), spelled, position)
                if start is None:
                    yield Span(found.start + position, found.end, label)
                    return
                position = start + len(_encoded(part))
                yield Span(found.start + start, found.start + position, label)


def concealed(text: str, line: str) -> str:
    """Mask text that speaks of a line of YAML. No run is at hand, so its credentials get no numbers."""
    masker, data = Masker(), _encoded(text)
    for found in _found_in(_encoded(line), is_yaml=True):
        masker.add_credential(found.name, found.value, is_given=True)
    masked = masker._masked(data, _found_in(data, is_yaml=True) if text == line else ()).decode(
        errors="replace"
    )
    return re.sub(r"\[credential:\d+\]", "[credential]", masked)


def _found_in(data: bytes, *, is_yaml: bool = False) -> Iterator[credentials.Found]:
    """Leave out what is masked already, and templates."""
    return (each for each in credentials.found_in(data, is_yaml=is_yaml) if not _IS_NO_VALUE.search(each.value))


def _start_of(part: bytes, whole: bytes, position: int) -> int | None:
    """Find a token after its scheme, or a cookie's value after its name."""
    with suppress(ValueError):
        while True:
            position = whole.index(part, position + 1)
            end = position + len(part)
            if whole[position - 1] in b' ="' and whole[end : end + 1] in b' ;"\\':
                return position
    return None


def _encoded(text: str) -> bytes:
    return text.encode(errors="backslashreplace")
