"""Places in a playbook's files, and the error that points at one."""

import os
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from cyberlab.model.errors import BadUsage
from cyberlab.model.masking import concealed
from cyberlab.system import bundled

_WIDEST = 160
_BETWEEN_WORDS = ' ,"&'


@dataclass(frozen=True, eq=False)
class Source:
    path: Path
    data: bytes

    @property
    def name(self) -> str:
        return display_name(self.path)

    @cached_property
    def lines(self) -> list[bytes]:
        return self.data.splitlines()

    @cached_property
    def file_name(self) -> str:
        return _text(self.path.name)


def display_name(path: Path) -> str:
    """Return the path from the working folder or among the bundled files, if it is there."""
    for root in (Path.cwd(), bundled.ROOT):
        if path.is_relative_to(root):
            return _text(path.relative_to(root))
    return _text(path)


def _text(path: Path | str) -> str:
    """A path is shown as UTF-8 in any locale."""
    return os.fsencode(path).decode(errors="replace")


class Where(NamedTuple):
    source: Source
    line: int

    def __str__(self) -> str:
        return f"{self.source.name}:{self.line}"

    @property
    def text(self) -> str:
        """The line as it is written, credentials and all."""
        return b"".join(self.source.lines[self.line - 1 : self.line]).decode("utf-8-sig", "replace").rstrip()

    def excerpt(self) -> str:
        return f"{self.line:>5} | {clipped(concealed(self.text, self.text), _WIDEST)}"


def clipped(text: str, width: int) -> str:
    """Cut between words, because half a credential could no longer be recognised."""
    if len(text) <= width:
        return text
    return f"{text[: max(text.rfind(mark, 0, width) for mark in _BETWEEN_WORDS) + 1]}..."


class PlaybookError(BadUsage):
    is_mistake = True
    """Whether the playbook is wrong whatever course the run takes."""

    def __init__(self, where: Where, problem: str, hint: str = "") -> None:
        problem, hint = concealed(problem, where.text), concealed(hint, where.text)
        super().__init__(f"{where}: {problem}\n{where.excerpt()}" + (f"\n{hint}" if hint else ""))
        self.where = where
        self.problem = problem
        self.hint = hint
