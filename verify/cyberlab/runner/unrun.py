"""Finds the checks that a play never came to. Pure."""

from collections import Counter
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from cyberlab.playbook.task import Group, Task
from cyberlab.runner.result import Result


class UnrunCheck(NamedTuple):
    name: str
    """As it is written, since its templates were never filled in."""
    where: str


def checks_never_run(result: Result) -> list[UnrunCheck]:
    """Only a play that stopped short has any. A check that its `when` left out is not one of them."""
    if not (
        result.findings
        or any(each.went_wrong or (each.result == "skipped" and each.detail) for each in result.tasks)
    ):
        return []
    entry, ended = result.play.entry, Counter(task.where for task in result.tasks)
    left_out = {task.where for task in result.tasks if task.result == "skipped" and task.module == "block"}
    found = []
    for check in _checks([*entry.pre_tasks, *entry.tasks, *entry.recover, *entry.invariants], left_out):
        ended[check.where] -= 1
        if ended[check.where] < 0:
            found.append(check._replace(name=result.masker.text(check.name)))
    return found


def _checks(tasks: Iterable[Task], left_out: set[str], named: Task | None = None) -> Iterator[UnrunCheck]:
    """The one task of a `named` block or import is known by that name and place."""
    for task in tasks:
        if not isinstance(task.body, Group):
            if task.body.is_check:
                name = (named or task).keywords.name
                yield UnrunCheck(name.node.text if name else task.body.module.name, _place(named or task))
        elif _place(named or task) not in left_out:
            lends_its_name = task.keywords.name and len(task.body.tasks) == 1
            yield from _checks(task.body.tasks, left_out, task if lends_its_name else None)
            yield from _checks(task.body.always, left_out)


def _place(task: Task) -> str:
    return f"{task.where.source.file_name}:{task.where.line}"
