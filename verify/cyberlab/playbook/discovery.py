"""From what a user typed to playbook files."""

import re
from collections.abc import Iterable
from pathlib import Path

from cyberlab.model.errors import BadUsage, suggestion
from cyberlab.playbook import document
from cyberlab.playbook.source import PlaybookError
from cyberlab.system import bundled

_SUFFIXES = (".yaml", ".yml")
_NOT_PLAYBOOKS = {"labs", "tasks", "artifacts", "node_modules"}


def find(names: Iterable[str]) -> list[Path]:
    """Each name is a file, a folder, or a bundled name such as `identity/lifecycle` or `identity`."""
    try:
        return list(dict.fromkeys(path.resolve() for name in names for path in _find(name)))
    except OSError as error:
        raise BadUsage(f"cannot read {error.filename}: {error.strerror}") from None


def bundled_playbooks() -> dict[str, Path]:
    return {str(p.relative_to(bundled.PLAYBOOKS).with_suffix("")): p for p in _in_folder(bundled.PLAYBOOKS)}


def _find(name: str) -> list[Path]:
    inside = bundled.PLAYBOOKS / name.removeprefix("playbooks/")
    for path in (Path(name), Path(f"{inside}.yaml"), inside):
        if path.is_dir():
            if found := _in_folder(path):
                return found
            raise BadUsage(f"there is no playbook in the folder {name}")
        if path.exists():
            return [path]
    raise BadUsage(
        f"{name} is not a file, a folder or a bundled playbook. {suggestion(name, bundled_playbooks())}"
    )


def _in_folder(folder: Path) -> list[Path]:
    found = []
    for path in sorted(folder.iterdir()):
        if path.name.startswith("."):
            continue
        if path.is_dir() and path.name not in _NOT_PLAYBOOKS and not path.is_symlink():
            found += _in_folder(path)
        elif path.suffix.lower() in _SUFFIXES and _is_playbook(path):
            found.append(path)
    return found


def _is_playbook(path: Path) -> bool:
    """Lab files and task lists may lie beside playbooks. A file with any sign of a play counts as one."""
    try:
        root = document.read(path)
    except PlaybookError as error:
        if re.search("!(reset|override)", error.problem) and b"services:" in error.where.source.data:
            return False  # it is a Compose file
        raise
    entries = root.value if isinstance(root.value, list) else [root]
    return any(
        isinstance(e.value, dict) and e.value.keys() & {"lab", "hosts", "tasks", "replay"} for e in entries
    )
