"""What the formats share: how a check fails, and what a file may claim of the bundle's chain."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import IO, Any, Protocol

import msgspec

from cyberguard import chain

MAX_DOCUMENT = 64 * 1024 * 1024


class Broken(Exception):
    """A file is not what its format promises."""


class TooLarge(Exception):
    """The file may be intact, but is too large to check."""


class UnknownVersion(Exception):
    def __init__(self, version: int) -> None:
        super().__init__(f"its format version {version} is unknown to this release")
        self.version = version


class Excerpt(Protocol):
    """What a file says of the chain beside it."""

    @property
    def positions(self) -> Sequence[chain.Position]: ...

    def compared(self, entries: Iterable[chain.Entry], dispute: Callable[[str], None]) -> Iterator[chain.Entry]:
        """Pass the chain's entries on, and dispute the first that the file gets wrong."""


Check = Callable[[IO[bytes], Mapping[str, Any]], Excerpt | None]
"""Takes a file and the manifest's labels."""


def check_json(file: IO[bytes], labels: Mapping[str, Any]) -> None:
    try:
        msgspec.json.decode(whole(file), type=msgspec.Raw)
    except (ValueError, RecursionError) as error:
        raise Broken(f"it is not JSON: {error}") from None


def whole(file: IO[bytes]) -> bytes:
    if len(data := file.read(MAX_DOCUMENT + 1)) > MAX_DOCUMENT:
        raise TooLarge(f"it is over the limit of {MAX_DOCUMENT >> 20} MiB for JSON; keep it as `format: raw`")
    return data
