"""Keeps secrets and credentials out of everything that a run prints or stores.

A secret has a name, and reads `[secret:NAME]`. A credential is recognised by where it stands, and reads
`[credential:N]`, with one number for each value. Either is then masked wherever it appears, also as JSON, a URL
or Base64 carries it. A credential too short to tell from ordinary text is masked only where it was recognised.
"""

import base64
import json
import re
from collections.abc import Iterator, Mapping
from functools import partial
from typing import Any
from urllib.parse import quote, quote_plus

from cyberlab.model import credentials
from cyberlab.model.credentials import is_credential_name

SHORTEST = 8
SHORTEST_GIVEN = 4
"""For a credential that the user names as one, with `-e` or `--secret`."""

_LABEL = re.compile(rb"(\[(?:secret|credential):[^\]\s]+\])")
_WORD = 8


class Masker:
    def __init__(self, secrets: Mapping[str, str] = {}) -> None:
        self.secrets: dict[str, str] = {}
        self._labels: dict[str, str] = {}
        self._masked_everywhere: set[str] = set()
        self._spellings = _Spellings()
        self._of_secrets = _Spellings()
        for name, value in secrets.items():
            self.add_secret(name, value)

    def add_secret(self, name: str, value: str) -> None:
        self.secrets[name] = value
        self._labels[value] = f"[secret:{name}]"
        self._masked_everywhere.add(value)
        for spelling in _spellings_of(value):
            self._spellings.add(spelling, self._labels[value])
            self._of_secrets.add(spelling, name)

    def add_credential(self, name: str, value: str, shortest: int = SHORTEST) -> None:
        for part in credentials.secret_parts(name, value):
            if part in self._masked_everywhere or _LABEL.search(part.encode(errors="replace")):
                continue
            label = self._labels.setdefault(part, f"[credential:{len(self._labels) - len(self.secrets) + 1}]")
            if len(part) >= shortest:
                self._masked_everywhere.add(part)
                for spelling in _spellings_of(part):
                    self._spellings.add(spelling, label)

    def add_written(self, key: str, value: str) -> None:
        """Take a credential that a playbook spells out. However short it is, it is masked beside its key."""
        self.add_credential(key, value)
        for mark in ("", "'", '"') if value in self._labels else ():
            self._spellings.add(f"{key}: {mark}{value}{mark}".encode(), f"{key}: {self._labels[value]}")

    def learn(self, value: object, name: str = "", shortest: int = SHORTEST) -> None:
        """Look for credentials in text or data that stands under `name`."""
        if isinstance(value, str):
            if is_credential_name(name):
                self.add_credential(name, value, shortest)
            elif len(value) > 5:
                credentials.replace_in_text(value, partial(self._in_place, shortest=shortest))
        elif isinstance(value, Mapping):
            for key, item in value.items():
                self.learn(item, name if name.endswith("cookies") else key, shortest)
        elif isinstance(value, list):
            for item in value:
                self.learn(item, name, shortest)
        elif type(value) is int and is_credential_name(name):
            self.add_credential(name, str(value), shortest)

    def text(self, text: str) -> str:
        text = credentials.replace_in_text(text, self._in_place)
        return self._spellings.replace(text.encode(errors="backslashreplace")).decode(errors="replace")

    def raw(self, data: bytes) -> bytes:
        """Mask a file or a log. Bytes that are not text stay as they are."""
        text = credentials.replace_in_text(data.decode(errors="surrogateescape"), self._in_place)
        return self._spellings.replace(text.encode(errors="surrogateescape"))

    def data(self, value: Any, name: str = "") -> Any:
        """Mask JSON-like data. A number that holds a secret, such as a PIN, becomes text."""
        if isinstance(value, str):
            return self.text(self._in_place(name, value, value) if is_credential_name(name) else value)
        if isinstance(value, Mapping):
            return {self.text(key): self.data(item, key) for key, item in value.items()}
        if isinstance(value, list):
            return [self.data(item, name) for item in value]
        if type(value) in (int, float) and (masked := self.data(str(value), name)) != str(value):
            return masked
        return value

    def may_change(self, data: bytes) -> bool:
        """Apply a quick test to JSON or text. If it fails, there is nothing to mask."""
        return self.finds_any(data) or credentials.may_name_a_credential(data.decode("latin-1"))

    def finds_any(self, data: bytes) -> bool:
        """Say whether anything that is masked everywhere occurs in the data."""
        return bool(self._spellings.found_in(data))

    def secret_in(self, data: bytes) -> str | None:
        """Return the name of a secret that the data holds, if it holds one."""
        return next((name for _, name in self._of_secrets.found_in(data)), None)

    def _in_place(self, name: str, value: str, spelled: str, shortest: int = SHORTEST) -> str:
        self.add_credential(name, value, shortest)
        labels = {
            part: self._labels[part] for part in credentials.secret_parts(name, value) if part in self._labels
        }
        if not labels or value in labels:
            return labels.get(value, spelled)
        parts = "|".join(map(re.escape, sorted(labels, key=len, reverse=True)))
        masked = re.sub(rf'(?<=[ ="])(?:{parts})(?=[;"\\ ]|\Z)', lambda found: labels[found[0]], spelled)
        return masked if masked != spelled else next(iter(labels.values()))


class _Spellings:
    """Finds any of many byte strings, in time that does not grow with their number.

    Wherever a long one occurs, one of the text's aligned 8-byte words lies within its last 15 bytes.
    """

    def __init__(self) -> None:
        self._labels: dict[bytes, str] = {}
        self._short: list[bytes] = []
        self._by_word: dict[int, list[bytes]] = {}

    def add(self, spelling: bytes, label: str) -> None:
        if spelling not in self._labels:
            if len(spelling) < 2 * _WORD - 1:
                self._short.append(spelling)
            else:
                for end in range(len(spelling) - _WORD + 1, len(spelling) + 1):
                    self._by_word.setdefault(_words(spelling[end - _WORD : end])[0], []).append(spelling)
        self._labels[spelling] = label

    def found_in(self, data: bytes) -> list[tuple[bytes, str]]:
        """The longest come first."""
        if not self._labels:
            return []
        likely = {each for word in self._by_word.keys() & _words(data) for each in self._by_word[word]}
        found = sorted((each for each in (*likely, *self._short) if each in data), key=len, reverse=True)
        return [(spelling, self._labels[spelling]) for spelling in found]

    def replace(self, data: bytes) -> bytes:
        if not (found := dict(self.found_in(data))):
            return data
        pattern = b"|".join([_LABEL.pattern, *map(re.escape, found)])
        return re.sub(pattern, lambda each: each[1] or found[each[0]].encode(), data)


def _words(data: bytes) -> memoryview:
    return memoryview(data)[: len(data) // _WORD * _WORD].cast("Q")


def _spellings_of(value: str) -> set[bytes]:
    value = value.encode(errors="replace").decode()
    forms = {value, *_in_base64(value.encode())}
    if not value.isalnum() or not value.isascii():
        forms |= {quote(value), quote(value, safe=""), quote_plus(value), repr(value)[1:-1]}
        for _ in range(2):  # a message that shows JSON is itself stored as JSON
            forms |= {json.dumps(form, ensure_ascii=plain)[1:-1] for form in forms for plain in (True, False)}
    return {form.encode() for form in forms}


def _in_base64(value: bytes) -> Iterator[str]:
    """Wherever a value stands in what was encoded, its whole groups read as one of these."""
    for start in range(3):
        if len(group := value[start : start + (len(value) - start) // 3 * 3]) >= 6:
            yield base64.b64encode(group).decode()
            yield base64.urlsafe_b64encode(group).decode()
