"""Keeps a run's secrets out of everything that it prints or stores."""

import base64
import json
import re
from collections.abc import Mapping
from functools import lru_cache
from urllib.parse import quote, quote_plus

_STRING_OR_NUMBER = re.compile(rb'"(?:[^"\\]++|\\.)*+"|[-0-9][-+.0-9eE]*')


class Masker:
    def __init__(self, secrets: Mapping[str, str]) -> None:
        self.secrets = dict(secrets)

    def mask(self, data: bytes) -> bytes:
        for spelling, name in _spellings(tuple(self.secrets.items())):
            if spelling in data:
                data = data.replace(spelling, f"[secret:{name}]".encode())
        return data

    def json(self, document: bytes) -> bytes:
        """It stays JSON: a number that holds a secret, such as a PIN, becomes text first."""

        def as_text(token: re.Match[bytes]) -> bytes:
            return b'"%b"' % token[0] if token[0][:1] != b'"' and self.found_in(token[0]) else token[0]

        if any(map(str.isdecimal, self.secrets.values())):
            document = _STRING_OR_NUMBER.sub(as_text, document)
        return self.mask(document)

    def text(self, text: str) -> str:
        return self.mask(text.encode(errors="backslashreplace")).decode()

    def found_in(self, data: bytes) -> str | None:
        """The name of a secret that the data holds, if it holds one."""
        return next(
            (name for spelling, name in _spellings(tuple(self.secrets.items())) if spelling in data), None
        )


@lru_cache(maxsize=256)
def _spellings(secrets: tuple[tuple[str, str], ...]) -> list[tuple[bytes, str]]:
    """Each secret as it is, and as JSON, a URL or Base64 carries it, with its name. The longest come first."""
    names: dict[bytes, str] = {}
    for name, value in secrets:
        forms = {value, quote(value), quote(value, safe=""), quote_plus(value), *_in_base64(value.encode())}
        for _ in range(2):  # a message that shows JSON is itself stored as JSON
            forms |= {json.dumps(form, ensure_ascii=plain)[1:-1] for form in forms for plain in (True, False)}
        names |= dict.fromkeys(map(str.encode, forms), name)
    return sorted(names.items(), key=lambda each: -len(each[0]))


def _in_base64(value: bytes) -> list[str]:
    """Wherever it stands in what was encoded, as in `user:password`, its whole groups read as one of these."""
    groups = (value[start : start + (len(value) - start) // 3 * 3] for start in range(3))
    return [base64.b64encode(group).decode() for group in groups if len(group) >= 6]
