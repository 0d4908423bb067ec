"""What one file held at its last sync, kept as the pages that have changed since."""

import os
from collections.abc import Iterator
from dataclasses import dataclass, field

from cyberlab.runtimes.disk.changes import END

PAGE = 4096


@dataclass(eq=False)
class Contents:
    size: int
    """At the last sync. Whatever lies beyond it is lost whole, so appends cost next to nothing."""
    pages: dict[int, bytes] = field(default_factory=dict)
    """What each page held, by its offset. A short one ends in zeros. Any other page has not changed."""
    was_truncated: bool = False

    def at_risk(self, start: int, end: int) -> Iterator[int]:
        """Return the pages that must be kept before a range is overwritten or cut off."""
        return (offset for offset in _pages(start, min(end, _round_up(self.size))) if offset not in self.pages)

    def sync(self, size: int, start: int = 0, end: int = END) -> None:
        """A sync of one range also stores the file's size, but not what was appended outside the range."""
        if self.was_truncated or (start == 0 and end >= size):
            self.pages.clear()
        else:
            self.pages |= dict.fromkeys(range(_round_up(self.size), size, PAGE), b"")
            for offset in _pages(start, min(end, size)):
                self.pages.pop(offset, None)
        self.size, self.was_truncated = size, False

    def restore(self, fd: int) -> int:
        """Undo what was not synced, and return the number of bytes that differed."""
        size = os.fstat(fd).st_size
        lost = abs(size - self.size)
        for offset, page in self.pages.items():
            synced = page.ljust(PAGE, b"\0")[: self.size - offset]
            if (now := os.pread(fd, len(synced), offset)) != synced:
                lost += _differing(now, synced[: len(now)])
                os.pwrite(fd, synced, offset)
        os.ftruncate(fd, self.size)
        return lost


def _pages(start: int, end: int) -> range:
    return range(start - start % PAGE, end, PAGE) if start < end else range(0)


def _round_up(offset: int) -> int:
    return offset + -offset % PAGE


def _differing(one: bytes, other: bytes) -> int:
    return len(one) - (int.from_bytes(one) ^ int.from_bytes(other)).to_bytes(len(one)).count(0)
