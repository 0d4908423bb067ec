"""Finds the playbook files that a user names, and suggests one for a name that is not there."""

import os
import re
from collections.abc import Iterable
from pathlib import Path

from cyberlab.model.errors import BadUsage, suggestion
from cyberlab.playbook import document
from cyberlab.playbook.source import PlaybookError
from cyberlab.system import bundled

_SUFFIXES = (".yaml", ".yml")
_YAML = re.compile(r"(?i)(\.ya?ml)+(\.txt)?$")
"""Notepad may add `.txt` to a name."""
_NOT_PLAYBOOKS = {"labs", "tasks", "artifacts", "node_modules"}


def find(names: Iterable[str]) -> list[Path]:
    """Each name is a file, a folder, or a bundled name such as `identity/lifecycle` or `identity`."""
    try:
        return list(dict.fromkeys(path.resolve() for name in names for path in _find(name)))
    except OSError as error:
        raise BadUsage(f"cannot read {error.filename}: {error.strerror}") from None


def bundled_playbooks() -> dict[str, Path]:
    return {str(p.relative_to(bundled.PLAYBOOKS).with_suffix("")): p for p in _in_folder(bundled.PLAYBOOKS)}


def similar_file(name: str, base: Path = Path()) -> str:
    """Suggest the YAML file that was probably meant by a path from `base`, or return nothing.

    That is one with nearly its name in the same folder, or else one with its name a folder further up or down.
    """
    from difflib import get_close_matches

    entries = _entries(base, (typed := Path(name)).parent)
    beside = {_stem(path): path for path in entries if _YAML.search(path.name)}
    nearby = [Path(typed.name), Path("..", typed), *(folder / typed.name for folder in entries)]
    moved = [path for path in nearby if _YAML.search(path.name) and os.path.isfile(base / path)]  # noqa: PTH113
    close = [beside[stem] for stem in get_close_matches(_stem(typed), beside, n=1, cutoff=0.7)]
    meant = beside.get(_stem(typed)) or next(iter(moved + close), None)
    return f"Did you mean `{meant}`?" if meant else ""


def _entries(base: Path, folder: Path) -> list[Path]:
    try:
        return [folder / path.name for path in sorted((base / folder).iterdir()) if path.name[0] != "."]
    except (OSError, ValueError):
        return []


def _stem(path: Path) -> str:
    return _YAML.sub("", path.name.strip()).lower()


def _find(name: str) -> list[Path]:
    inside = bundled.PLAYBOOKS / name.removeprefix("playbooks/")
    for path in (Path(name), Path(f"{inside}.yaml"), inside):
        if path.is_dir():
            if found := _in_folder(path):
                return found
            raise BadUsage(f"there is no playbook in the folder {name}")
        if path.exists():
            return [path]
    hint = similar_file(name) or suggestion(name, bundled_playbooks())
    raise BadUsage(f"{name} is not a file, a folder or a bundled playbook. {hint}")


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
