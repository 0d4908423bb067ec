"""`source-tree.json`: which source ran."""

import os
import subprocess
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any

from cyberguard import chain
from cyberlab.system import bundled, checksums, folders

FORMAT_VERSION = 1
UNREAD: dict[str, Any] = {
    "format_version": FORMAT_VERSION,
    "origin": "exported_source",
    "commit": None,
    "git_dirty": None,
    "files": {},
}


def describe(playbook: Path, lab_folders: Iterable[Path]) -> dict[str, Any]:
    """The git repository that holds the playbook; without one, this distribution and the lab's folders."""
    beside = playbook.parent
    top = _git(beside, "rev-parse", "--show-toplevel")
    if top is None or _git(beside, "check-ignore", playbook.name) is not None:
        return _exported(lab_folders)
    root = Path(top.removesuffix("\n"))
    names = (_git(root, "ls-files", "-z", "--cached", "--others", "--exclude-standard") or "").split("\0")
    status = _git(root, "status", "--porcelain")
    return {
        "format_version": FORMAT_VERSION,
        "origin": "git",
        "commit": (_git(root, "rev-parse", "--verify", "HEAD") or "").strip() or None,
        "git_dirty": status != "",
        "files": _hashes({name: root / name for name in names}),
    }


def _exported(lab_folders: Iterable[Path]) -> dict[str, Any]:
    roots = {
        "services/cyberguard": Path(chain.__file__).parent,
        "verify/cyberlab": bundled.PACKAGE,
        "playbooks": bundled.PLAYBOOKS,
        **{f"lab/{f.name}": f for f in lab_folders if not f.is_relative_to(bundled.PLAYBOOKS)},
    }
    paths = {
        f"{name}/{path.relative_to(root).as_posix()}": path
        for name, root in roots.items()
        for path in folders.files_in(root)
        if not path.is_relative_to(roots["verify/cyberlab"] / "data") or root == bundled.PLAYBOOKS
    }
    return UNREAD | {"declared_commit": bundled.declared("SOURCE_COMMIT"), "files": _hashes(paths)}


def _hashes(paths: dict[str, Path]) -> dict[str, str]:
    hashes = {}
    for name, path in sorted(paths.items()):
        with suppress(OSError):  # a file may go while the tree is read, as a draft of a bundle does
            if path.is_file():
                hashes[os.fsencode(name).decode(errors="backslashreplace")] = checksums.of_file(path)
    return hashes


def _git(folder: Path, *arguments: str) -> str | None:
    env = {name: value for name, value in os.environ.items() if not name.startswith("GIT_")}
    try:
        done = subprocess.run(
            ["git", "--no-optional-locks", *arguments], cwd=folder, env=env, capture_output=True, timeout=60
        )
    except (OSError, subprocess.TimeoutExpired):
        return None
    return os.fsdecode(done.stdout) if done.returncode == 0 else None
