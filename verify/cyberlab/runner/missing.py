"""Suggests, for a program, script or module that was not found, the file that lies beside the lab file."""

# ruff: noqa: PTH110, PTH112, PTH113  # any text may be asked about, and pathlib raises on some

import os
import re
from collections.abc import Iterator, Mapping
from pathlib import Path

from cyberlab.model.errors import CouldNotRun
from cyberlab.rpc.calls import Launch, RunCommand

_NOT_FOUND = re.compile(r"(?i)no such file|not found|cannot (open|find)|can't open")


def with_hints(
    error: CouldNotRun, call: Launch | RunCommand, folders: Mapping[Path, str | None]
) -> CouldNotRun:
    """`folders` says where in the lab each lab file's folder is, if it is there."""
    lines = (
        [call.argv] if isinstance(call, RunCommand) else [each.command_lines for each in call.programs.values()]
    )
    hints = _hints(str(error), [word for line in lines for word in line], folders)
    return CouldNotRun("\n".join([str(error), *dict.fromkeys(hints)]))


def _hints(error: str, words: list[str], folders: Mapping[Path, str | None]) -> Iterator[str]:
    complaints = [line for line in error.splitlines() if _NOT_FOUND.search(line)]
    for folder, in_lab in folders.items():
        for module in re.findall(r"No module named '?(\w+)(?![\w.])", error):
            if any(os.path.exists(folder / name) for name in (module, f"{module}.py")):
                yield f'`{module}` lies beside the lab file. Add PYTHONPATH: "{{{{ lab_dir }}}}" to `env`.'
        for word in words:
            name = word.removeprefix(f"{in_lab}/")
            is_named = any(re.search(rf"[ '\"/]{re.escape(name)}(?![\w.-])", line) for line in complaints)
            if is_named and not name.startswith("/") and (meant := _like(folder / name, exactly=name == word)):
                why = " Programs do not start in the lab file's folder." * (name == word)
                yield f'Did you mean "{{{{ lab_dir }}}}/{meant.relative_to(folder)}"?{why}'


def _like(path: Path, *, exactly: bool) -> Path | None:
    """A path that is already below `lab_dir` can only be mistyped. Any other must have a file's very name."""
    from difflib import get_close_matches

    if os.path.isfile(path) or not os.path.isdir(path.parent):
        return path if exactly and os.path.isfile(path) else None
    files = {each.stem: each for each in path.parent.iterdir() if os.path.isfile(each)}
    close = get_close_matches(path.stem, files, n=1, cutoff=1 if exactly else 0.7)
    return files[close[0]] if close else None
