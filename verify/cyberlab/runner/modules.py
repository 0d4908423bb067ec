"""What each kind of task does. It knows nothing of the connection that carries it out."""

import json
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import unquote, urlsplit

import msgspec

from cyberlab.model.errors import CouldNotRun
from cyberlab.model.events import Hidden
from cyberlab.model.faults import Fault
from cyberlab.model.matching import json_in
from cyberlab.model.messages import MAX_RECORDED_BODY, Unread, readable
from cyberlab.model.spellings import DISTINCT
from cyberlab.model.types import CLIENT
from cyberlab.playbook import modules as m
from cyberlab.playbook.shapes import Templated
from cyberlab.playbook.source import Where
from cyberlab.playbook.template import EvaluationError, Scope, render
from cyberlab.playbook.values import Invalid
from cyberlab.rpc import calls
from cyberlab.runner import http
from cyberlab.runner.checks import Mismatch, unmet
from cyberlab.runner.session import Session

Result = Mapping[str, Any]

_ERROR_FIELDS = ("error", "rc", "running", "exit_code")


@dataclass(slots=True)
class Attempt:
    """One try of a task."""

    session: Session
    scope: Scope
    where: Where
    asks_about: Callable[[], set[object] | None]
    """Gives the fields of the result that the task's `expect` and `until` read, if it has either."""
    no_log: bool
    polled: bool
    """Whether it is repeated for as long as it takes, so that no schedule can count on its request."""
    mismatches: list[Mismatch] = field(default_factory=list)
    """What a module that is itself a check found wrong."""
    message: str | None = None
    """What to show beside the task in the output."""

    def checked(self, result: Result) -> Result:
        """A result's `error` stops the play. In a check it is a failure, unless the check asks about it."""
        self.session.masker.learn(result)
        if error := result["error"]:
            if (fields := self.asks_about()) is None:
                raise CouldNotRun(error)
            if fields.isdisjoint(_ERROR_FIELDS):
                self.mismatches.append(Mismatch(self.where, f"error: {error}"))
        return result


async def _http(arguments: Templated[m.Http], attempt: Attempt) -> Result:
    session, task = attempt.session, arguments.render(attempt.scope)
    if (protocol := session.wiring_of(task.service).protocol) != "http":
        raise CouldNotRun(f"{task.service} speaks {protocol}, not HTTP; reach it with a `command`")
    request = http.compose(task, session.port_of(task.service))
    session.direct.sent(task.service, request)
    outcome = await session.call(
        calls.SendHttp(task.service, request, task.timeout, attempt.polled), task.timeout
    )
    if attempt.no_log:
        session.history.append(Hidden(session.now(), outcome.exchange))
    if outcome.reply and len(outcome.reply.body) > MAX_RECORDED_BODY:
        session.credentials.message_seen(outcome.reply)
    return http.result_of(outcome)


async def _assert(arguments: m.Assert, attempt: Attempt) -> Result:
    attempt.mismatches = found = list(unmet(arguments.that, attempt.scope))
    if found and arguments.fail_msg:
        found.append(Mismatch(found[-1].where, _message(arguments.fail_msg, attempt.scope)))
    return {}


async def _fault(arguments: Templated[Fault | m.Wait | m.Release], attempt: Attempt) -> Result:
    session, task = attempt.session, arguments.render(attempt.scope)
    if isinstance(task, m.Wait):
        await session.call(calls.AwaitFault(task.wait, task.timeout), task.timeout)
    elif isinstance(task, m.Release):
        await session.call(calls.Release(task.release))
    else:
        try:
            fault = session.resolved(task)
        except Invalid as error:
            raise EvaluationError(arguments.node.where, error) from None
        return {"id": await session.call(calls.Arm(fault))}
    return {}


async def _service(arguments: Templated[m.Control], attempt: Attempt) -> Result:
    session = attempt.session
    task = await session.as_service(
        render(arguments.raw["name"], attempt.scope), attempt.scope, arguments.render
    )
    session.masker.learn(task.env)
    session.direct.given(task.name, filter(None, task.env.values()))
    status = await session.call(
        calls.ControlService(task.name, task.state, task.env, task.disk), session.start_timeout
    )
    return attempt.checked(msgspec.structs.asdict(status))


async def _sql(arguments: Templated[m.Sql], attempt: Attempt) -> Result:
    task = arguments.render(attempt.scope)
    try:
        params = msgspec.convert(task.params, list[calls.SqlValue] | dict[str, calls.SqlValue])
    except msgspec.ValidationError:
        raise CouldNotRun("each of `params` must be text, a number, true, false or null") from None
    session = attempt.session
    wiring = session.wiring_of(task.service)
    call: calls.Call[calls.SqlOutcome]
    if wiring.protocol == "postgres":
        url = urlsplit(wiring.url_at(session.port_of(task.service)))
        user, password = unquote(url.username or "postgres"), url.password and unquote(url.password)
        call = calls.QueryPostgres(
            task.service, user, password, task.db or url.path[1:] or user, task.query, params
        )
    elif task.db:
        call = calls.RunSql(task.service, task.db, task.query, params)
    else:
        raise CouldNotRun(f"{task.service} does not speak PostgreSQL, so `db` must name its SQLite file")
    return attempt.checked(msgspec.structs.asdict(await session.call(call)))


async def _file(arguments: Templated[m.File], attempt: Attempt) -> Result:
    session, task = attempt.session, arguments.render(attempt.scope)
    state = task.state or ("copied" if task.src is not None else "read" if task.content is None else "written")
    if (state == "copied") != (task.src is not None) or (state == "written") != (task.content is not None):
        raise CouldNotRun("`src` goes with the state `copied`, and `content` with `written`")
    session.direct.given(task.service, [task.content or ""])
    status = await session.call(
        calls.ChangeFile(task.service, task.path, state, task.content, task.src, task.size)
    )
    session.masker.learn(status.text)
    return msgspec.structs.asdict(status) | {"json": json_in(status.text)}


async def _command(arguments: Templated[m.Command], attempt: Attempt) -> Result:
    session, task = attempt.session, arguments.render(attempt.scope)
    session.keep_off_command_line(task.argv, attempt.where)
    session.masker.learn([task.env, task.argv, task.stdin])
    if session.history.phase in ("tasks", "recover") and not attempt.polled:
        session.direct.given(CLIENT, [*task.argv, *task.env.values(), task.stdin])
    is_in_a_container = task.service and session.play.lab.compose
    env = task.env if is_in_a_container else session.proxy_env.get(CLIENT, {}) | task.env
    done = await session.call(
        calls.RunCommand(task.argv, task.service, env, task.stdin, task.timeout), task.timeout
    )
    stdout, stderr, error = done.stdout.removesuffix("\n"), done.stderr.removesuffix("\n"), None
    if done.code is None:
        error = f"{task.argv[0]} was killed after {task.timeout:g} s"
    elif done.code:
        last_lines = "\n".join(stderr.split("\n")[-20:])
        error = f"{task.argv[0]} exited with {done.code}\n{last_lines}".strip()
    return attempt.checked(
        {"rc": done.code, "stdout": stdout, "stderr": stderr, "json": json_in(stdout), "error": error}
    )


async def _set_fact(arguments: m.Variables, attempt: Attempt) -> Result:
    """Text that is stored under `no_log` becomes a secret, unless it is part of the bundle's name."""
    session, masker = attempt.session, attempt.session.masker
    facts = {name: value.render(attempt.scope) for name, value in arguments.items()}
    for name, value in facts.items():
        if isinstance(value, str) and value not in session.uuid:
            if attempt.no_log and len(value) >= DISTINCT:
                masker.add_secret(f"{name}-{len(masker.secrets)}" if name in masker.secrets else name, value)
            else:
                masker.learn(value, name)
        session.set_variable(name, value)
    return facts


async def _debug(arguments: m.Debug, attempt: Attempt) -> Result:
    scope = attempt.scope
    value = (
        _message(arguments.msg, scope)
        if arguments.msg
        else {v.text: v.render(scope) for v in arguments.var or ()}
    )
    attempt.session.masker.learn(value)
    attempt.message = (
        value if isinstance(value, str) else json.dumps(value, indent=2, ensure_ascii=False, default=readable)
    )
    return {}


def _message(template: Templated[Any], scope: Scope) -> Any:
    """A message decides nothing, so a body that it cannot show changes no verdict."""
    try:
        return template.render(scope)
    except Unread as error:
        return f"(this cannot be shown: {error})"


RUN: Mapping[str, Callable[[Any, Attempt], Awaitable[Result]]] = {
    "http": _http,
    "assert": _assert,
    "fault": _fault,
    "service": _service,
    "sql": _sql,
    "file": _file,
    "command": _command,
    "set_fact": _set_fact,
    "debug": _debug,
}
