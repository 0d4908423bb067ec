"""Runs tasks: conditions, loops, retries, groups and checks."""

import asyncio
from collections import ChainMap
from collections.abc import Callable, Collection, Iterable
from functools import partial
from itertools import count as counting
from typing import Any

from cyberlab.model.errors import CouldNotRun, Stop
from cyberlab.model.events import TaskBegan, TaskEnded, TaskResult
from cyberlab.model.history import History, TaskRecord
from cyberlab.model.messages import Unread
from cyberlab.playbook.source import PlaybookError, Where, clipped
from cyberlab.playbook.task import Group, Step, Task, any_has_tag, has_tag
from cyberlab.playbook.template import EvaluationError, Scope
from cyberlab.runner import branches, checks
from cyberlab.runner.checks import Mismatch
from cyberlab.runner.modules import RUN, Attempt, Result
from cyberlab.runner.session import Session

DEFAULT_RETRIES = 200
DEFAULT_DELAY = 0.05

_WIDEST = 600
_HIDDEN = "(hidden by no_log)"
_CANNOT_RUN = (Stop, Unread)

# Entries of a scope that no expression can name.
_IMPORTED_AT = "imported at"
_GROUP_NAME = "group name"
"""The one task of a named block or import takes that name."""

Tags = Collection[str] | None


class Halt(Exception):
    """A task failed or could not run, and the history says why. What follows it in its list is left out."""


class Observer:
    """An observer is told of a play's tasks as they run. This base class ignores them."""

    def task_began(self, name: str) -> None:
        pass

    def task_ended(self, task: TaskRecord) -> None:
        pass


class TaskRunner:
    def __init__(
        self,
        session: Session,
        observer: Observer,
        excusing: Callable[[], bool] = bool,
        *,
        polling: bool = False,
    ) -> None:
        """While `excusing`, a task that goes wrong still halts, but does not count against the play.

        A runner that is `polling` keeps its tasks out of the play's history, and no schedule counts its
        requests.
        """
        self.history = History() if polling else session.history
        self._session = session
        self._observer = observer
        self._excusing = excusing
        self._polling = polling
        self._numbers = counting()

    async def run(self, tasks: Iterable[Task], tags: Tags = None) -> None:
        """With `tags`, run only the tasks that bear one of them, or `always`."""
        await self._sequence(tasks, self._session.variables, None if tags is None else {*tags, "always"})

    async def _sequence(self, tasks: Iterable[Task], scope: Scope, tags: Tags) -> None:
        for task in tasks:
            await self._task(task, scope, tags, together=False)

    async def _task(self, task: Task, scope: Scope, tags: Tags, *, together: bool) -> None:
        keywords = task.keywords
        if tags is not None and has_tag(tags, keywords.tags):
            tags = None
        if tags is not None and not any_has_tag(tags, task.inner):
            return  # a group is left out whole, since its `vars` may need what was left out before it
        if keywords.loop is None:
            await self._once(task, scope, tags, None)
            return
        try:
            items = keywords.loop.render(_with_vars_for_loop(task, scope))
        except _CANNOT_RUN as error:
            raise self._could_not_run(task, error) from None
        results: list[Any] = [None] * len(items)

        async def iteration(index: int) -> None:
            item = {keywords.loop_control.loop_var: items[index]}
            result: Any = await self._once(task, _over(scope, item), tags, f"{index + 1}/{len(items)}")
            results[index] = item | result if keywords.register else None

        await (self._parallel if together else branches.one_by_one)(
            partial(iteration, i) for i in range(len(items))
        )
        if keywords.register:
            self._session.set_variable(keywords.register, {"results": results})

    async def _once(self, task: Task, scope: Scope, tags: Tags, count: str | None) -> Result:
        try:
            for name, value in task.keywords.vars.items():
                scope = _over(scope, {name: value.render(scope)})
            wanted = task.keywords.when is None or task.keywords.when.hold(scope)
        except _CANNOT_RUN as error:
            raise self._could_not_run(task, error) from None
        if not wanted:
            self._end(self._begin(task, scope, count), "skipped")
            return {"skipped": True}
        if isinstance(task.body, Group):
            await self._group(task, task.body, scope, tags, count)
            return {}
        return await self._step(task, task.body, scope, count)

    async def _group(self, outer: Task, group: Group, scope: Scope, tags: Tags, count: str | None) -> None:
        if group.tasks and group.tasks[0].where.source is not outer.where.source:
            scope = _over(scope, {_IMPORTED_AT: (outer.where, *scope.get(_IMPORTED_AT, ()))})
        if outer.keywords.name and len(group.tasks) == 1:
            scope = _over(scope, {_GROUP_NAME: (group.tasks[0], _name(outer, scope, count), outer.where)})
        try:
            if group.together:
                await self._parallel(
                    partial(self._task, task, scope, tags, together=True) for task in group.tasks
                )
            else:
                await self._sequence(group.tasks, scope, tags)
        except Halt:
            await self._sequence(group.always, scope, tags)
            raise
        await self._sequence(group.always, scope, tags)

    async def _parallel(self, jobs: Iterable[branches.Job]) -> None:
        session = self._session
        takes_turns = session.play.in_turn and session.history.phase in ("tasks", "recover")
        await branches.together(jobs, session.kept_waiting if takes_turns else None)

    async def _step(self, task: Task, step: Step, scope: Scope, count: str | None) -> Result:
        keywords = task.keywords
        self._session.credentials.before(step, scope)
        began, observed = self._begin(task, scope, count), None
        attempt = Attempt(
            self._session, scope, task.where, partial(_asks_about, task, step), keywords.no_log, self._polling
        )
        try:
            result, mismatches = await self._try(task, step, attempt)
            if keywords.observed and not (mismatches or keywords.no_log):
                observed = {name: value.render(scope) for name, value in keywords.observed.items()}
        except _CANNOT_RUN as error:
            raise self._could_not_run(task, error, began) from None
        except asyncio.CancelledError:
            self._end(began, "skipped", "it was cut short")
            raise
        if mismatches:
            imports = (f"imported at {where}" for where in scope.get(_IMPORTED_AT, ()))
            raise self._halt(
                began, "failed", "\n".join([_report(mismatches, hidden=keywords.no_log), *imports])
            )
        self._end(
            began, "passed" if began.check else "done", None if keywords.no_log else attempt.message, observed
        )
        return result

    async def _try(self, task: Task, step: Step, attempt: Attempt) -> tuple[Result, list[Mismatch]]:
        """Try until `until` holds; or with `retries` alone, until the check passes."""
        keywords, scope = task.keywords, attempt.scope
        retries = (
            keywords.retries.render(scope) if keywords.retries else DEFAULT_RETRIES if keywords.until else 0
        )
        while True:
            attempt.mismatches = []
            result = await RUN[step.module.name](step.arguments, attempt)
            if keywords.register:
                self._session.set_variable(keywords.register, result)
            waiting = []
            if keywords.until:  # in parallel, another iteration may have registered under the same name
                own = {"response": result} | ({keywords.register: result} if keywords.register else {})
                waiting = list(checks.unmet(keywords.until, _over(scope, own)))
            mismatches = (
                waiting
                or attempt.mismatches
                or (checks.mismatches(step.expect, result, scope) if step.expect else [])
            )
            if not retries or not (waiting if keywords.until else mismatches):
                return result, mismatches
            retries, attempt.polled = retries - 1, True
            await asyncio.sleep(keywords.delay.render(scope) if keywords.delay else DEFAULT_DELAY)

    def _begin(self, task: Task, scope: Scope, count: str | None) -> TaskBegan:
        module, check = (
            (task.body.module.name, task.body.is_check) if isinstance(task.body, Step) else ("block", False)
        )
        only_task, name, where = scope.get(_GROUP_NAME, (None, "", task.where))
        if only_task is not task:
            name, where = _name(task, scope, count), task.where
        elif count:
            name = f"{name} ({count})"
        name, place = self._session.masker.text(name), f"{where.source.file_name}:{where.line}"
        self.history.append(
            began := TaskBegan(self._session.now(), next(self._numbers), name, module, place, check)
        )
        self._observer.task_began(name)
        return began

    def _end(
        self,
        began: TaskBegan,
        result: TaskResult,
        detail: str | None = None,
        observed: dict[str, Any] | None = None,
    ) -> None:
        if detail is not None:
            lines = self._session.masker.text(detail).split("\n")
            detail = "\n".join(clipped(line, _WIDEST) for line in lines)
        check = began.check or result == "failed"
        self.history.append(TaskEnded(self._session.now(), began.task, result, check, detail, observed))
        self._observer.task_ended(self.history.task(began.task))

    def _could_not_run(self, task: Task, error: Exception, began: TaskBegan | None = None) -> Halt:
        is_mistake = isinstance(error, PlaybookError) and error.is_mistake
        if task.keywords.no_log:
            error = PlaybookError(task.where, f"the task could not run {_HIDDEN}")
        elif isinstance(error, CouldNotRun | Unread):
            error = PlaybookError(task.where, *str(error).split("\n", 1))
        return self._halt(
            began or self._begin(task, {}, None), "inconclusive", str(error), excusable=not is_mistake
        )

    def _halt(self, began: TaskBegan, result: TaskResult, detail: str, *, excusable: bool = True) -> Halt:
        if excusable and self._excusing():
            result, detail = "skipped", f"after a fault, this only ends the phase\n{detail}"
        self._end(began, result, detail)
        return Halt()


def _asks_about(task: Task, step: Step) -> set[object] | None:
    expect, until, names = step.expect, task.keywords.until, ("response", task.keywords.register)
    if not (expect or until):
        return None
    in_expect = {*expect.values, *expect.conditions.fields_of(*names)} if expect else set()
    return in_expect | (until.fields_of(*names) if until else set())


def _with_vars_for_loop(task: Task, scope: Scope) -> Scope:
    """`loop` sees those of the task's variables that do not depend on its item, whatever an outer loop's is."""
    of_item = {task.keywords.loop_control.loop_var}
    for name, value in task.keywords.vars.items():
        if value.names & of_item:
            of_item.add(name)
        else:
            scope = _over(scope, {name: value.render(scope)})
    return scope


def _name(task: Task, scope: Scope, count: str | None) -> str:
    keywords, body = task.keywords, task.body
    try:
        if keywords.name:
            name = keywords.name.render(scope)
        elif not isinstance(body, Step):
            name = f"The tasks at {task.where}"
        else:
            name = body.module.summary(body.arguments, {} if keywords.no_log else scope)
        if count and keywords.loop_control.label:
            return f"{name} ({keywords.loop_control.label.render(scope)})"
    except (EvaluationError, Unread):
        name = keywords.name.node.text if keywords.name else "task"
    names_item = keywords.name is not None and keywords.loop_control.loop_var in keywords.name.names
    return f"{name} ({count})" if count and not names_item else name


def _report(mismatches: list[Mismatch], *, hidden: bool) -> str:
    by_line: dict[Where, list[str]] = {}
    for where, text in mismatches:
        by_line.setdefault(where, []).extend([_HIDDEN] if hidden else text.split("\n"))
    return "\n".join(
        "\n".join([str(where), where.excerpt(), *(f"      = {text}" for text in texts)])
        for where, texts in by_line.items()
    )


def _over(scope: Scope, names: dict[str, Any]) -> Scope:
    return ChainMap(names, scope)  # type: ignore[arg-type]
