"""A service's interpreter with the planned imports made. It is a fork server for that one service.

It stands in a folder of its own in the place of a lab's. Some libraries remember where they were imported, as
gunicorn and multiprocessing do, so each fork puts its lab's folder wherever the template's was kept.

It compares the result of each import with the record, and sends a `Report` before it serves.
"""

import gc
import json
import os
import shutil
import socket
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from importlib import import_module
from pathlib import Path
from types import ModuleType
from typing import Any, cast

from cyberlab.runtimes import forkserver
from cyberlab.runtimes.warm.imports import Load, digest_of, intercept
from cyberlab.runtimes.warm.program import Program
from cyberlab.system import landlock, linux

_Move = Callable[[str], None]


@dataclass
class Report:
    """A template serves only if it has nothing to report."""

    failed: str | None = None
    """The module that could not be imported as it was in the record."""
    different: list[str] = field(default_factory=list)
    """The modules that defined other values than in the record."""
    keeps_paths: bool = False
    """Whether the folder's name is kept where it cannot be changed."""


class _Unplanned(BaseException):
    """A library cannot take it for an optional import that failed."""


class _Arguments:
    """Stands in for `sys.argv`, of which only the program's name is the same in every lab."""

    def __init__(self, program: str) -> None:
        self._program = program

    def __getitem__(self, at: object) -> str:
        if at != 0:
            raise _Unplanned
        return self._program

    def __len__(self) -> int:
        raise _Unplanned


def serve(file: str) -> None:
    was_hidden = linux.is_memory_hidden()
    linux.hide_memory()
    linux.adopt_orphans()
    if landlock.is_usable():
        landlock.enter_new_domain()
    plan = json.loads(Path(file).read_bytes())
    sys.argv, folder = cast(Any, _Arguments(plan["program"])), plan["folder"]
    report, moves = _import(plan["imports"], folder), []
    if plan["reads_paths"] and not report.failed:
        try:
            moves = list(_moves(folder))
        except TypeError:
            report.keeps_paths = True
    control = socket.socket(fileno=0)
    with suppress(ConnectionError):
        control.sendall(json.dumps(vars(report)).encode() + b"\n")
    if report != Report() or not (channel := forkserver.serve(control, Path(plan["notes"]))):
        shutil.rmtree(plan["notes"], ignore_errors=True)
        os._exit(0)
    if not was_hidden:
        linux.show_memory()
    with channel:
        orders = forkserver.take_orders(channel)
    forkserver.replace_environment(orders["env"])
    for move in moves:
        move(Path(orders["cwd"]).parents[1].name)
    Program.of(orders["argv"]).run()


def _import(imports: Sequence[tuple[str, bool, int]], folder: str) -> Report:
    """Each import is given with whether it succeeded, and its digest."""
    report, planned, before = Report(), {name for name, _, _ in imports}, linux.threads_and_files()
    results = {(name, digest) for name, _, digest in imports}

    def checked(name: str, load: Load) -> ModuleType:
        if name in sys.modules:
            return load()
        if name not in planned:
            raise _Unplanned
        try:
            return load()
        finally:
            if (name, digest_of(name, folder)) not in results:
                report.different.append(name)

    restore = intercept(checked)
    for name in (name for name, succeeded, _ in imports if succeeded):
        with suppress(BaseException):
            import_module(name)
            if linux.threads_and_files() == before:
                continue
        report.failed = name
        break
    restore()
    return report


def _moves(folder: str) -> Iterator[_Move]:
    """Yield, for each place that holds the folder's name, a function that puts another name there."""

    def move(put: Callable[[str], None], text: str, other: str) -> None:
        put(text.replace(folder, other))

    for holder in _holders(folder):
        places: Any
        if isinstance(holder, type):
            places, put = vars(holder).items(), partial(type.__setattr__, holder)
        elif isinstance(holder, list):
            places, put = enumerate(holder), partial(list.__setitem__, holder)
        else:
            members = holder if isinstance(holder, dict) else vars(holder)
            places, put = members.items(), partial(members.__setitem__)
        for key, value in list(places):
            if type(value) is str and folder in value:
                yield partial(move, partial(put, key), value)


def _holders(folder: str) -> list[object]:
    """The collector does not list a dict or tuple that holds only text, so its owner leads to it."""
    gc.collect()
    objects, seen, found = gc.get_objects(), set(), []
    for holder in objects:
        holds = False
        for each in [*vars(holder).values()] if issubclass(type(holder), type) else gc.get_referents(holder):
            if type(each) is str:
                holds |= folder in each and each is not folder
            elif type(each) in (dict, tuple) and not gc.is_tracked(each) and id(each) not in seen:
                seen.add(id(each))
                objects.append(each)
        if holds:
            found.append(holder)
    return found
