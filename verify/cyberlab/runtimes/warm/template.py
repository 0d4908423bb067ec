"""A service's interpreter with the planned imports made. It is a fork server for that one service.

It stands in a folder of its own in the place of a lab's. Some libraries remember where they were imported, as
gunicorn and multiprocessing do, so each fork puts its lab's folder wherever the template's was kept.

Before it serves, it sends one line: empty, or the module whose import went otherwise than in the record, or
`KEEPS_PATHS` if a path is kept where it cannot be changed.
"""

import gc
import json
import os
import socket
import sys
from collections.abc import Callable, Collection, Iterator, Sequence
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import Any

from cyberlab.runtimes import forkserver
from cyberlab.runtimes.warm.program import Program
from cyberlab.runtimes.warm.recorder import file_of
from cyberlab.system import landlock, linux

KEEPS_PATHS = "/"

_Move = Callable[[str], None]


class _Unplanned(BaseException):
    """A library cannot take it for an optional import that failed."""


class _Gate:
    def __init__(self, planned: Collection[str]) -> None:
        self._planned = planned

    def find_spec(self, name: str, *_: object) -> None:
        if name not in self._planned:
            raise _Unplanned


def serve(file: str) -> None:
    was_hidden = linux.is_memory_hidden()
    linux.hide_memory()
    linux.adopt_orphans()
    if landlock.is_usable():
        landlock.enter_new_domain()
    plan = json.loads(Path(file).read_bytes())
    sys.argv, folder = plan["argv"], plan["folder"]
    failed, moves = _import(plan["imports"]), []
    if plan["reads_paths"] and not failed:
        try:
            moves = list(_moves(folder))
        except TypeError:
            failed = KEEPS_PATHS
    control = socket.socket(fileno=0)
    control.sendall(f"{failed}\n".encode())
    if failed or not (channel := forkserver.serve(control, Path(plan["notes"]))):
        os._exit(0)
    if not was_hidden:
        linux.show_memory()
    with channel:
        orders = forkserver.take_orders(channel)
    forkserver.replace_environment(orders["env"])
    for move in moves:
        move(Path(orders["cwd"]).parents[1].name)
    Program.of(orders["argv"]).run()


def _import(imports: Sequence[tuple[str, bool, str | None]]) -> str:
    sys.meta_path.insert(0, gate := _Gate({name for name, _, _ in imports}))
    before = linux.threads_and_files()
    for name, succeeded, file in imports:
        try:
            if succeeded and (file_of(import_module(name)) != file or linux.threads_and_files() != before):
                return name
        except BaseException:
            return name
    sys.meta_path.remove(gate)
    return ""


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
