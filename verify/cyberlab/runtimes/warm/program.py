"""A command line that runs Python: how to recognise one, and how to run it in a running interpreter."""

import builtins
import os
import re
import runpy
import shutil
import sys
from collections.abc import Sequence
from importlib.machinery import BuiltinImporter, SourceFileLoader
from pathlib import Path
from types import ModuleType
from typing import NamedTuple

_PYTHON = re.compile(r"python[\d.]*")
_FLAG = re.compile(r"-[bBEIOPqsu]+|-[WX].+")


class Program(NamedTuple):
    interpreter: list[str]
    """With its flags."""
    argv: list[str]
    """The rest: `-m module`, `-c code` or a script, and then the arguments."""

    @classmethod
    def of(cls, command: Sequence[str]) -> "Program":
        """Split a command that begins with the interpreter."""
        at = 1
        while at < len(command) and (command[at] in ("-W", "-X") or _FLAG.fullmatch(command[at])):
            at += 2 if command[at] in ("-W", "-X") else 1
        return cls([*command[:at]], [*command[at:]])

    @property
    def first_on_path(self) -> list[str]:
        """What Python puts ahead of `sys.path` for it."""
        if sys.flags.safe_path:
            return []
        first = self.argv[0]
        return ["" if first == "-c" else str(Path.cwd() if first == "-m" else Path(first).resolve().parent)]

    def run(self) -> None:
        main, (first, *rest) = vars(sys.modules["__main__"]), self.argv
        sys.orig_argv = [*self.interpreter, *self.argv]
        sys.argv = [first, *rest[1:]] if first in ("-m", "-c") else [first, *rest]
        sys.path[:0] = self.first_on_path
        if first == "-m":
            runpy._run_module_as_main(rest[0])  # type: ignore[attr-defined]  # what Python itself calls
        elif first == "-c":
            exec(compile(rest[0], "<string>", "exec", dont_inherit=True), main)
        else:
            file = os.path.join(Path.cwd(), first)  # noqa: PTH118  # Python does not tidy it
            main.update(__file__=file, __cached__=None, __loader__=SourceFileLoader("__main__", file))
            exec(compile(Path(file).read_bytes(), file, "exec", dont_inherit=True), main)


def clear_main() -> None:
    main = sys.modules["__main__"] = ModuleType("__main__")
    vars(main).update(__builtins__=builtins, __loader__=BuiltinImporter, __annotations__={})


def recognise(command: Sequence[str], path: str, folder: Path) -> Program | None:
    """Return the Python program that a command runs in a folder, if it plainly is one: no shell, no wrapper."""
    file = str(folder / command[0]) if "/" in command[0] else command[0]
    if not (found := shutil.which(file, path=path)):
        return None
    if words := _shebang(found):
        is_env = words[0] == "/usr/bin/env"
        command = [*words[is_env:], command[0] if "/" in command[0] else found, *command[1:]]
        if not (found := shutil.which(command[0], path=path)) or _shebang(found):
            return None
    program = Program.of(command)
    if not (_PYTHON.fullmatch(Path(command[0]).name) and program.argv):
        return None
    is_code = program.argv[0] in ("-m", "-c") and len(program.argv) > 1
    is_relative = "/" in command[0] and not command[0].startswith("/")
    return program if (is_code or os.path.isfile(folder / program.argv[0])) and not is_relative else None  # noqa: PTH113


def _shebang(file: str) -> list[str]:
    try:
        with Path(file).open("rb") as script:
            line = script.readline(256)
    except PermissionError:  # the image's programs are execute-only, and a script cannot be
        return []
    return os.fsdecode(line[2:]).strip().split(maxsplit=1) if line.startswith(b"#!") else []
