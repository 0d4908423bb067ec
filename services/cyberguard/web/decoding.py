"""Decodes untrusted JSON into typed values."""

import re
from itertools import accumulate
from typing import TypeVar

import msgspec

from cyberguard.errors import Invalid, Malformed

MAX_DEPTH = 64

_ALL_BUT_BRACKETS = re.compile(r'"(?:[^"\\]++|\\.|(?!))*+"?|[^"\[\]{}]++', re.DOTALL)
_STEP = {"[": 1, "{": 1, "]": -1, "}": -1}

T = TypeVar("T")


def decode(data: bytes, kind: type[T]) -> T:
    try:
        text = data.decode("utf-8-sig")
        if _too_deep(text):
            raise Malformed("too_deep", f"the body nests deeper than the limit of {MAX_DEPTH}")
        return msgspec.json.decode(text, type=kind)
    except msgspec.ValidationError as error:
        raise Invalid("invalid_body", str(error)) from None
    except (msgspec.DecodeError, UnicodeError) as error:
        raise Malformed("malformed_json", f"the body is not JSON in UTF-8: {error}") from None


def convert(value: object, kind: type[T], what: str, *, strict: bool = True) -> T:
    """Type a value that is already parsed. Without `strict`, text may stand for a number."""
    try:
        return msgspec.convert(value, kind, strict=strict)
    except msgspec.ValidationError as error:
        raise Invalid(f"invalid_{what}", f"{what}: {error}") from None


def _too_deep(text: str) -> bool:
    depths = accumulate(_STEP[bracket] for bracket in _ALL_BUT_BRACKETS.sub("", text))
    return max(depths, default=0) > MAX_DEPTH
