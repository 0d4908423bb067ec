"""JSON in pieces, so that a large reply need not be encoded in one go."""

from collections.abc import Callable, Iterator, Mapping

import msgspec


def in_pieces(
    fields: Mapping[str, object], encode: Callable[[object], bytes] = msgspec.json.encode
) -> Iterator[bytes]:
    """A JSON object without spaces. Each item of a list or iterator among its values is one piece."""
    yield b"{"
    for index, (name, value) in enumerate(fields.items()):
        yield b"%b%b:" % (b"," if index else b"", encode(name))
        if isinstance(value, list | Iterator):
            yield b"["
            for position, item in enumerate(value):
                yield (b"," if position else b"") + encode(item)
            yield b"]"
        else:
            yield encode(value)
    yield b"}"
