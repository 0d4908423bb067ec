"""Keeps a run's secrets out of everything that it prints or stores."""

import base64
import json
from collections.abc import Mapping
from functools import lru_cache
from urllib.parse import quote, quote_plus


class Masker:
    def __init__(self, secrets: Mapping[str, str]) -> None:
        self.secrets = dict(secrets)

    def mask(self, data: bytes) -> bytes:
        for spelling, name in _spellings(tuple(self.secrets.items())):
            if spelling in data:
                data = data.replace(spelling, f"[secret:{name}]".encode())
        return data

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
