"""Places in a playbook's files, and the error that points at one."""

import os
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from cyberlab.model.errors import BadUsage
from cyberlab.system import bundled

_WIDEST = 160


@dataclass(frozen=True, eq=False)
class Source:
    path: Path
    data: bytes

    @property
    def name(self) -> str:
        """The shortest way to say which file this is."""
        for root in (Path.cwd(), bundled.ROOT):
            if self.path.is_relative_to(root):
                return _text(self.path.relative_to(root))
        return _text(self.path)

    @cached_property
    def file_name(self) -> str:
        return _text(self.path.name)


def _text(path: Path | str) -> str:
    """The same in any locale."""
    return os.fsencode(path).decode(errors="replace")


class Where(NamedTuple):
    source: Source
    line: int

    def __str__(self) -> str:
        return f"{self.source.name}:{self.line}"

    def excerpt(self) -> str:
        line = b"".join(self.source.data.splitlines()[self.line - 1 : self.line])
        text = line.decode("utf-8-sig", "replace").rstrip()
        return f"{self.line:>5} | {text[:_WIDEST]}{' ...' if len(text) > _WIDEST else ''}"


class PlaybookError(BadUsage):
    is_mistake = True
    """Whether the playbook is wrong whatever course the run takes."""

    def __init__(self, where: Where, problem: str, hint: str = "") -> None:
        super().__init__(f"{where}: {problem}\n{where.excerpt()}" + (f"\n{hint}" if hint else ""))
        self.where = where
        self.problem = problem
        self.hint = hint
