"""The one commit that a proof is about."""

from pathlib import Path
from typing import Self

import msgspec

from cyberlab.evidence import source_tree
from cyberlab.model.errors import CouldNotRun


class Tree(msgspec.Struct):
    """The fields of `source-tree.json` that a proof compares."""

    commit: str | None
    git_dirty: bool | None
    files: dict[str, str]

    @classmethod
    def around(cls, path: Path) -> Self:
        return msgspec.convert(source_tree.describe(path, ()), cls)

    def clean_commit(self, path: Path) -> str:
        if self.commit is None:
            raise CouldNotRun(
                f"a proof needs a commit, and {path} is in no git commit; run it from a git clone"
            )
        if self.git_dirty:
            raise CouldNotRun("the tree is dirty; commit, stash or ignore what `git status` shows")
        return self.commit

    def confirm(self, later: "Tree", when: str) -> None:
        if later.commit != self.commit:
            raise CouldNotRun(f"{when}, the commit was {later.commit or 'unknown'} and not {self.commit}")
        changed = sorted({name for name, _ in self.files.items() ^ later.files.items()})
        if changed or later.git_dirty:
            raise CouldNotRun(f"{when}, the tree was dirty: {', '.join(changed[:5]) or 'see `git status`'}")
