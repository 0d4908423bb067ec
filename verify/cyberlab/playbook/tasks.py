"""Runs tasks: conditions, loops, retries, groups and checks."""

import asyncio
from collections import ChainMap
from collections.abc import Awaitable, Callable, Collection, Iterable
from functools import partial
from typing import Any, Protocol

from cyberlab.errors import CouldNotRun, Stop
from cyberlab.modules.base import Invocation
from cyberlab.playbook.expect import Mismatch, unmet
from cyberlab.playbook.session import Session
from cyberlab.playbook.source import PlaybookError, Where
from cyberlab.playbook.task import Group, Step, Task
from cyberlab.playbook.template import EvaluationError, Scope
from cyberlab.trace import Result, TaskEvent

DEFAULT_RETRIES = 200
DEFAULT_DELAY = 0.05

_WIDEST = 600
_SHORTEST_SECRET = 8
_HIDDEN = "(hidden by no_log)"

# Entries of a scope that no expression can name.
_IMPORTED_AT = "imported at"
_LENT_NAME = "lent name"
"""A named block or import of one task lends that task its name."""


class Halt(Exception):
    """A task failed or could not run, and the trace says why. What follows it in its list is left out."""


class Observer(Protocol):
    def task_started(self, event: TaskEvent) -> None: ...

    def task_ended(self, event: TaskEvent) -> None: ...


class TaskRunner:
    def __init__(self, session: Session, observer: Observer, excusing: Callable[[], bool] = bool) -> None:
        """While `excusing`, a task that goes wrong still halts, but does not count against the play."""
        self._session = session
        self._observer = observer
        self._excusing = excusing
        self.ended: list[TaskEvent] = []

    async def run(self, tasks: Iterable[Task], tags: Collection[str] | None = None) -> None:
        """With `tags`, only the tasks that bear one of them, or `always`."""
        await self._sequence(tasks, self._session.variables, tags)

    async def _sequence(self, tasks: Iterable[Task], scope: Scope, tags: Collection[str] | None) -> None:
        for task in tasks:
            await self._task(task, scope, tags, together=False)

    async def _task(self, task: Task, scope: Scope, tags: Collection[str] | None, *, together: bool) -> None:
        keywords = task.keywords
        if tags is not None and selects(tags, keywords.tags):
            tags = None
        if tags is not None and not _holds_selected(task, tags):
            return
        if keywords.loop is None:
            await self._once(task, scope, tags, None)
            return
        try:
            items = keywords.loop.render(_with_vars(task, scope, before_loop=True))
        except Stop as error:
            raise self._could_not_run(task, error) from None
        results: list[Any] = [None] * len(items)

        async def iteration(index: int) -> None:
            item = {keywords.loop_control.loop_var: items[index]}
            result = await self._once(task, _over(scope, item), tags, f"{index + 1}/{len(items)}")
            results[index] = item | (result or {})

        await (_together if together else _in_turn)(partial(iteration, i) for i in range(len(items)))
        if keywords.register:
            self._session.variables[keywords.register] = {"results": results}

    async def _once(
        self, task: Task, scope: Scope, tags: Collection[str] | None, count: str | None
    ) -> dict[str, Any] | None:
        try:
            scope = _with_vars(task, scope)
            wanted = task.keywords.when is None or task.keywords.when.hold(scope)
        except Stop as error:
            raise self._could_not_run(task, error) from None
        if not wanted:
            self._end(self._begin(task, scope, count), "skipped")
            return {"skipped": True}
        if isinstance(task.body, Group):
            await self._group(task, task.body, scope, tags, count)
            return None
        return await self._step(task, task.body, scope, count)

    async def _group(
        self, outer: Task, group: Group, scope: Scope, tags: Collection[str] | None, count: str | None
    ) -> None:
        if group.tasks and group.tasks[0].where.source is not outer.where.source:
            scope = _over(scope, {_IMPORTED_AT: (outer.where, *scope.get(_IMPORTED_AT, ()))})
        if outer.keywords.name and len(group.tasks) == 1:
            scope = _over(scope, {_LENT_NAME: (group.tasks[0], _name(outer, scope, count), outer.where)})
        try:
            if group.together:
                await _together(partial(self._task, task, scope, tags, together=True) for task in group.tasks)
            else:
                await self._sequence(group.tasks, scope, tags)
        except Halt:
            await self._sequence(group.always, scope, tags)
            raise
        await self._sequence(group.always, scope, tags)

    async def _step(self, task: Task, step: Step, scope: Scope, count: str | None) -> dict[str, Any]:
        event = self._begin(task, scope, count)
        invocation = Invocation(self._session, scope, task.where, _judged_by(task, step), task.keywords.no_log)
        try:
            result, mismatches = await self._persist(task, step, invocation)
            if task.keywords.observed and not (mismatches or task.keywords.no_log):
                event.observed = {name: value.render(scope) for name, value in task.keywords.observed.items()}
        except Stop as error:
            raise self._could_not_run(task, error, event) from None
        except asyncio.CancelledError:
            self._end(event, "skipped", "it was cut short")
            raise
        if mismatches:
            event.check = True
            imports = (f"imported at {where}" for where in scope.get(_IMPORTED_AT, ()))
            report = _report(mismatches, hidden=task.keywords.no_log)
            raise self._halt(event, "failed", "\n".join([report, *imports]))
        self._end(event, "passed" if event.check else "done", None if task.keywords.no_log else invocation.says)
        return result

    async def _persist(
        self, task: Task, step: Step, invocation: Invocation
    ) -> tuple[dict[str, Any], list[Mismatch]]:
        """Try until `until` holds; or with `retries` alone, until the check passes."""
        keywords, scope = task.keywords, invocation.scope
        retries = (
            keywords.retries.render(scope) if keywords.retries else DEFAULT_RETRIES if keywords.until else 0
        )
        while True:
            invocation.mismatches = []
            result = await step.module.run(step.arguments, invocation)
            if keywords.no_log:
                self._hide(step, result)
            if keywords.register:
                self._session.variables[keywords.register] = result
            waiting = []
            if keywords.until:  # in parallel, another iteration may have registered under the same name
                own = {"response": result} | ({keywords.register: result} if keywords.register else {})
                waiting = list(unmet(keywords.until, _over(scope, own)))
            mismatches = (
                waiting
                or invocation.mismatches
                or (step.expect.mismatches(result, scope) if step.expect else [])
            )
            if not retries or not (waiting if keywords.until else mismatches):
                return result, mismatches
            retries -= 1
            invocation.session = self._session.polling()
            await asyncio.sleep(keywords.delay.render(scope) if keywords.delay else DEFAULT_DELAY)

    def _hide(self, step: Step, result: dict[str, Any]) -> None:
        """Text that `set_fact` stores under `no_log` is a secret from then on, unless it names the bundle."""
        for name in step.module.defines(step.arguments):
            value = result[name]
            if isinstance(value, str) and len(value) >= _SHORTEST_SECRET and value not in self._session.uuid:
                secrets = self._session.masker.secrets
                secrets[f"{name}-{len(secrets)}" if name in secrets else name] = value

    def _begin(self, task: Task, scope: Scope, count: str | None) -> TaskEvent:
        body, trace = task.body, self._session.trace
        module, check = (
            (body.module.name, bool(body.expect) or body.module.checks)
            if isinstance(body, Step)
            else ("block", False)
        )
        borrower, name, where = scope.get(_LENT_NAME, (None, "", task.where))
        if borrower is not task:
            name, where = _name(task, scope, count), task.where
        elif count:
            name = f"{name} ({count})"
        place = f"{where.source.file_name}:{where.line}"
        event = TaskEvent(trace.now(), self._session.masker.text(name), module, place, check)
        trace.add(event)
        self._observer.task_started(event)
        return event

    def _end(self, event: TaskEvent, result: Result, detail: str | None = None) -> None:
        event.result, event.seconds = result, round(self._session.trace.now() - event.at, 6)
        if detail is not None:
            lines = self._session.masker.text(detail).split("\n")
            event.detail = "\n".join(
                line if len(line) <= _WIDEST else f"{line[:_WIDEST]} ..." for line in lines
            )
        self.ended.append(event)
        self._observer.task_ended(event)

    def _could_not_run(self, task: Task, error: Stop, event: TaskEvent | None = None) -> Halt:
        is_mistake = isinstance(error, PlaybookError) and error.is_mistake
        if task.keywords.no_log:
            error = PlaybookError(task.where, f"the task could not run {_HIDDEN}")
        elif isinstance(error, CouldNotRun):
            error = PlaybookError(task.where, *str(error).split("\n", 1))
        event = event or self._begin(task, {}, None)
        return self._halt(event, "inconclusive", str(error), excusable=not is_mistake)

    def _halt(self, event: TaskEvent, result: Result, detail: str, *, excusable: bool = True) -> Halt:
        if excusable and self._excusing():
            result, detail = "skipped", f"after a fault, this only ends the phase\n{detail}"
        self._end(event, result, detail)
        return Halt()


def _judged_by(task: Task, step: Step) -> set[str] | None:
    judges = [judge for judge in (step.expect, task.keywords.until) if judge]
    return {word for judge in judges for word in judge.words} if judges else None


def selects(wanted: Collection[str], tags: str | list[str], *, always: bool = True) -> bool:
    return any(
        (always and tag == "always") or tag in wanted for tag in ([tags] if isinstance(tags, str) else tags)
    )


def _holds_selected(task: Task, tags: Collection[str]) -> bool:
    """A group with nothing to run is left out whole: its `vars` may need what was left out before it."""
    inner = () if isinstance(task.body, Step) else (*task.body.tasks, *task.body.always)
    return any(selects(tags, each.keywords.tags) or _holds_selected(each, tags) for each in inner)


def _with_vars(task: Task, scope: Scope, *, before_loop: bool = False) -> Scope:
    """`loop` sees those of the task's variables that do not depend on its item."""
    for name, value in task.keywords.vars.items():
        if not before_loop or value.names <= scope.keys():
            scope = _over(scope, {name: value.render(scope)})
    return scope


def _name(task: Task, scope: Scope, count: str | None) -> str:
    keywords, body = task.keywords, task.body
    try:
        if keywords.name:
            name = keywords.name.render(scope)
        else:
            name = (
                body.module.summary(body.arguments) if isinstance(body, Step) else f"The tasks at {task.where}"
            )
        if count and keywords.loop_control.label:
            return f"{name} ({keywords.loop_control.label.render(scope)})"
    except EvaluationError:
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


async def _in_turn(jobs: Iterable[Callable[[], Awaitable[None]]]) -> None:
    for job in jobs:
        await job()


async def _together(jobs: Iterable[Callable[[], Awaitable[None]]]) -> None:
    """The first to halt cuts the others short, since they may be waiting for it."""
    running = [asyncio.ensure_future(job()) for job in jobs]
    try:
        await asyncio.gather(*running)
    finally:
        for job in running:
            job.cancel()
        await asyncio.gather(*running, return_exceptions=True)
