"""Small turns of phrase that the reports share."""

import re

from cyberlab.model.explanation import with_short_ids

_INVISIBLE = re.compile(
    r"[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]"
)


def count(number: int, noun: str, plural: str | None = None) -> str:
    return f"{number:,} {noun if number == 1 else plural or f'{noun}s'}"


def clip(text: str, limit: int) -> str:
    return text if len(text) <= limit else f"{text[:limit]}… ({len(text) - limit:,} more characters)"


def brief(text: str) -> str:
    """Shorten text for a label."""
    return clip(with_short_ids(text), 200)


def visible(text: str) -> str:
    """Characters that XML forbids, or that would hide or reorder text, are spelled out."""
    return _INVISIBLE.sub(lambda found: ascii(found[0])[1:-1], text)
