"""Shows a protocol buffer without its schema, by the numbers of its fields: `{"1": "orders", "2": 7}`."""

from collections.abc import Iterator
from contextlib import suppress

Value = int | str | list["Value"] | dict[str, "Value"]

_MAX_DEPTH = 16
_VARINT, _DELIMITED = 0, 2
_FIXED_SIZES = {1: 8, 5: 4}


def shown(data: bytes, depth: int = 0) -> Value:
    """What is neither text nor a message is given in hex. A field that is repeated has a list."""
    with suppress(UnicodeError):
        if depth and (text := data.decode()).isprintable():
            return text
    with suppress(ValueError):
        if depth < _MAX_DEPTH:
            fields: dict[str, list[Value]] = {}
            for number, value in [*_fields(data)]:
                field = value if isinstance(value, int) else shown(value, depth + 1)
                fields.setdefault(str(number), []).append(field)
            return {number: values if values[1:] else values[0] for number, values in fields.items()}
    with suppress(UnicodeError):
        return data.decode()
    return f"\\x{data.hex()}"


def _fields(data: bytes) -> Iterator[tuple[int, int | bytes]]:
    at = 0
    while at < len(data):
        key, at = _varint(data, at)
        number, kind = key >> 3, key & 7
        size, at = _varint(data, at) if kind in (_VARINT, _DELIMITED) else (_FIXED_SIZES.get(kind, -1), at)
        if not number or size < 0 or (kind != _VARINT and at + size > len(data)):
            raise ValueError
        if kind == _VARINT:
            yield number, size
        else:
            value, at = data[at : at + size], at + size
            yield number, value if kind == _DELIMITED else int.from_bytes(value, "little")


def _varint(data: bytes, at: int) -> tuple[int, int]:
    value = 0
    for place, byte in enumerate(data[at : at + 10]):
        value |= (byte & 0x7F) << 7 * place
        if byte < 0x80:
            return value & (1 << 64) - 1, at + place + 1
    raise ValueError
