"""Each kind of task as a playbook writes it: its arguments, its result and its default name."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Annotated, Any, Literal

from msgspec import UNSET, Meta, field

from cyberlab.model import faults
from cyberlab.model.faults import Fault
from cyberlab.model.types import Json, Seconds, StrictStruct
from cyberlab.playbook import shapes
from cyberlab.playbook.document import Node
from cyberlab.playbook.shapes import Conditions, Context, Templated
from cyberlab.playbook.template import EvaluationError, Scope, render
from cyberlab.playbook.values import as_text

Identifier = Annotated[
    str, Meta(pattern=r"^[A-Za-z_][A-Za-z0-9_]*$", description="a name of letters, digits and `_`")
]
Variables = dict[Identifier, Templated[Any]]
Argv = Annotated[list[str], Meta(min_length=1)]


class Http(StrictStruct):
    service: str
    """Which of the lab's services."""
    path: str = "/"
    """Characters that a URL cannot hold are escaped."""
    method: Annotated[str, Meta(pattern=r"^[A-Za-z-]+\Z", description="an HTTP method")] = "GET"
    """In any case."""
    bearer: str | None = None
    """A token for the `Authorization` header."""
    headers: dict[str, str | None] = field(default_factory=dict)
    """One that is null is left out."""
    cookies: dict[str, str] = field(default_factory=dict)
    """For the `Cookie` header, such as the `cookies` of an earlier result."""
    query: dict[str, str | list[str] | None] = field(default_factory=dict)
    """One that is null is left out, and a list repeats its name."""
    json: Json = UNSET
    """The body, as JSON."""
    body: str | None = None
    """The body, as text."""
    timeout: Seconds = 30
    """Seconds to wait for the reply."""


class Assert(StrictStruct):
    that: Conditions
    """All must hold."""
    fail_msg: Templated[str] | None = None
    """Shown if one does not."""


class Wait(StrictStruct):
    wait: str
    """Waits until the fault with this `id` has fired all its `times`."""
    timeout: Seconds = 30
    """Seconds to wait."""


class Release(StrictStruct):
    release: str
    """Lets go of what the fault with this `id` holds, and disarms it."""


class Control(StrictStruct):
    name: str
    """Which of the lab's services."""
    state: Literal["started", "stopped", "killed", "paused", "restarted", "power_lost"] | None = None
    """`stopped` is SIGTERM and `killed` SIGKILL; `restarted` kills, then starts. `started` also resumes.

    With [`power_lost`](durability.md) it is killed, and loses what it has not synced.
    """
    env: dict[str, str | None] = field(default_factory=dict)
    """Changes its settings for good; null removes one."""
    disk: Literal["full", "free"] | None = None
    """While it is `full`, its running processes can write to no file. It needs Linux."""


class Sql(StrictStruct):
    service: str
    """Whose database."""
    query: str
    """One or more statements, and with `params` on PostgreSQL just one. The rows are those of the last."""
    db: str | None = None
    """A SQLite file, relative to the service's `data_dir`. On PostgreSQL, another database than its URL's."""
    params: list[Json] | dict[str, Json] = field(default_factory=list)
    """Values for `?` or `:name`."""


class File(StrictStruct):
    service: str
    """Whose state."""
    path: str = "."
    """Relative to the service's `data_dir`. `..` reaches the other services', and no further."""
    state: Literal["read", "written", "copied", "absent", "truncated"] | None = None
    """By default `copied` with `src`, `written` with `content`, and else `read`."""
    content: str | None = None
    """The text to write."""
    src: str | None = None
    """The file or folder that takes its place."""
    size: Annotated[int, Meta(ge=0)] = 0
    """For `truncated`: the bytes to keep."""


class Command(StrictStruct):
    argv: Argv
    """The program and its arguments. `command: [...]` is short for this."""
    service: str | None = None
    """Runs it in that service's `data_dir`."""
    env: dict[str, str] = field(default_factory=dict)
    """Its environment, and the way to give it a secret."""
    stdin: str = ""
    """Its input."""
    timeout: Seconds = 60
    """Seconds after which it is killed."""


class Debug(StrictStruct):
    msg: Templated[Any] | None = None
    """A value to show."""
    var: Conditions | None = None
    """Expressions to show, with their values."""


@dataclass(frozen=True)
class Module:
    name: str
    meaning: str
    arguments: Any
    """The type that its part of a task is read as."""
    summary: Callable[[Any, Scope], str]
    """Makes a name for a task that has none."""
    result: tuple[str, ...] = ()
    """The names in its result, which `expect` can match."""
    reader: Callable[[Node, Context], Any] | None = None
    """Reads the arguments, where their type does not say it all."""
    service_key: str = "service"
    """The argument that names a service, if it has one."""

    def read(self, node: Node, context: Context) -> Any:
        return self.reader(node, context) if self.reader else shapes.read(self.arguments, node, context)


def _said(arguments: Templated[Any], scope: Scope, *keys: str) -> str:
    """Join those of a task's arguments that are given. One that cannot be filled in stands as it is written."""
    words = []
    for key in filter(arguments.raw.__contains__, keys):
        try:
            words.append(as_text(render(arguments.raw[key], scope)))
        except EvaluationError:
            words.append(arguments.node.value[key].text)
    return " ".join(words)


def _read_command(node: Node, context: Context) -> Templated[Command]:
    if not node.height:
        raise node.error("a command is a list of its arguments", "Write `command: [program, argument, ...]`.")
    return Templated(
        Command, node.with_value({"argv": node}) if isinstance(node.value, list) else node, context
    )


def _name_command(arguments: Templated[Command], scope: Scope) -> str:
    try:
        argv = arguments.raw["argv"]
        return f"Run {as_text(render(argv[0], scope) if isinstance(argv, list) else render(argv, scope)[0])}"
    except (EvaluationError, LookupError, TypeError):
        return "Run a command"


def _read_fault(node: Node, context: Context) -> Templated[Any]:
    keys = shapes.mapping(node)
    arguments = Templated[Any](
        Wait if "wait" in keys else Release if "release" in keys else Fault, node, context
    )
    do = arguments.raw.get("do")
    if do in faults.FAULTS and (problem := faults.objection(do, arguments.raw)):
        raise node.error(problem)
    return arguments


def _name_fault(arguments: Templated[Any], scope: Scope) -> str:
    for verb, words in (("wait", "Wait for"), ("release", "Release")):
        if verb in arguments.raw:
            return f"{words} {_said(arguments, scope, verb)}"
    return f"Arm {_said(arguments, scope, 'do')} on {_said(arguments, scope, 'link')}"


def _read_control(node: Node, context: Context) -> Templated[Control]:
    shapes.mapping(node)
    arguments = Templated[Control](Control, node, context)
    if "env" in arguments.raw and "state" not in arguments.raw:
        raise node.error("settings are read at a start", "Add `state: restarted`.")
    return arguments


def _name_control(arguments: Templated[Control], scope: Scope) -> str:
    disk = _said(arguments, scope, "disk")
    return f"Service {_said(arguments, scope, 'name', 'state')}{f', disk {disk}' if disk else ''}"


def _read_debug(node: Node, context: Context) -> Debug:
    arguments: Debug = shapes.read(Debug, node, context)
    if (arguments.msg is None) == (arguments.var is None):
        raise node.error("`debug` takes either `msg` or `var`")
    return arguments


MODULES = {
    module.name: module
    for module in (
        Module(
            "http",
            "One request to one of the lab's services.",
            Templated[Http],
            lambda given, scope: (
                f"{_said(given, scope, 'method') or 'GET'} {_said(given, scope, 'service', 'path')}"
            ),
            result=("status", "headers", "cookies", "json", "text", "error"),
        ),
        Module(
            "assert",
            "Conditions that must hold.",
            Assert,
            lambda given, _: " ".join(given.that[0].text.split()),
        ),
        Module(
            "fault",
            "Arm one, wait until it has fired, or release what it holds.",
            Templated[Fault | Wait | Release],
            _name_fault,
            reader=_read_fault,
        ),
        Module(
            "service",
            "Start, stop, kill or pause a service, change its settings, or fill its disk.",
            Templated[Control],
            _name_control,
            result=("running", "exit_code", "log", "error"),
            reader=_read_control,
            service_key="name",
        ),
        Module(
            "sql",
            "Read or damage a service's SQLite or PostgreSQL database.",
            Templated[Sql],
            lambda given, scope: f"SQL on {_said(given, scope, 'service', 'db')}",
            result=("rows", "changed", "error"),
        ),
        Module(
            "file",
            "Read, write, copy, cut or remove what a service has stored.",
            Templated[File],
            lambda given, scope: f"File {_said(given, scope, 'service', 'path', 'state')}",
            result=("exists", "size", "sha256", "text", "json", "files"),
        ),
        Module(
            "command",
            "Run a program inside the lab. There is no shell, so each argument stays one piece of text.",
            Templated[Command],
            _name_command,
            result=("rc", "stdout", "stderr", "json", "error"),
            reader=_read_command,
        ),
        Module(
            "set_fact",
            "Set variables for the rest of the play.",
            Variables,
            lambda given, _: f"Set {', '.join(given)}",
        ),
        Module(
            "debug", "Show a message, or an expression's value.", Debug, lambda *_: "debug", reader=_read_debug
        ),
    )
}
