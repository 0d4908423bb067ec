"""What the operator's commands share: their settings and secrets, reading an action, asking, and printing."""

import json
import os
import re
import shlex
import sys
import termios
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import cached_property, wraps
from pathlib import Path
from typing import Any, NoReturn, TypeVar

import click
import msgspec
from click.core import ParameterSource
from msgspec import Struct

from cyberguard.next_steps import NextStep, command
from cyberguard.operator import display
from cyberguard.operator.remote import Refused, Remote, Unanswered
from cyberguard.operator.reports import Report, Verification
from cyberguard.protocol import Action, Status
from cyberguard.settings import PREFIX, SECRETS, BadSetting, Settings

T = TypeVar("T")

_DEFAULT_URLS = {"executor": "http://127.0.0.1:8102", "gateway": "http://127.0.0.1:8103"}
_TIMEOUT = 60
_OPTIONAL_TIMEOUT = 5
"""How long to wait for the gateway in a command that can do without it."""


class _Matches(Struct):
    action_ids: list[str]


class _Evidence(Struct):
    detail: str | None


class _Judged(Struct):
    head: str
    verification: Verification
    evidence: _Evidence | None


class Session:
    def __init__(self, secrets_file: Path | None, as_json: bool) -> None:
        self.as_json = as_json
        self._settings = Settings(os.environ, SECRETS, secrets_file)
        source = click.get_current_context().get_parameter_source("secrets_file")
        self._options = f" --secrets {shlex.quote(str(secrets_file))}" * (source is ParameterSource.COMMANDLINE)
        self._action_id: str | None = None
        self._gateway_error = (
            None if self._settings.has_secret("API_TOKEN") else f"{PREFIX}API_TOKEN is not set"
        )

    @cached_property
    def executor(self) -> Remote:
        return self._remote("executor", "EXECUTOR_TOKEN")

    @cached_property
    def gateway(self) -> Remote:
        return self._remote("gateway", "API_TOKEN")

    def full_id(self, typed: str) -> str:
        """The one action ID that begins so. Its `act-` may be left out."""
        prefix = "act-" + typed.lower().removeprefix("act-")
        matches = [prefix]
        if not re.fullmatch("act-[0-9a-f]{32}", prefix):
            matches = self.executor.get("/action-ids", _Matches, prefix=prefix).action_ids
        if not matches:
            raise Refused(f"no action's ID begins with {prefix}\n{self._next_line('cyberguard actions list')}")
        if len(matches) > 1:
            listed = "".join(f"\n  {display.visible(match)}" for match in matches)
            raise Refused(f"several IDs begin with {prefix}, so type more of it. Among them:{listed}")
        if not matches[0].startswith(prefix):
            raise Refused(f"the executor was asked for {prefix}, and answered with another action")
        self._action_id = matches[0]
        return matches[0]

    def action(self, action_id: str) -> Action:
        """Read an action, and check that its proposal is the one that its digest names."""
        self._action_id = None
        action = self.executor.get(f"/actions/{action_id}", Action)
        if {action.action_id, action.proposal.action_id} != {action_id}:
            raise Refused(f"the executor was asked for {action_id}, and answered with another action")
        if action.proposal.digest() != action.proposal_sha256:
            raise Refused("the proposal that the executor sent does not match its proposal_sha256")
        self._action_id = action_id
        return action

    def verification(self, action: Action, gateway: Remote) -> Verification:
        """What the gateway has stored on the action as it now stands. This probes nothing."""
        judged = gateway.get(f"/incidents/{action.proposal.incident_id}/actions/{action.action_id}", _Judged)
        if judged.head != action.head:
            return Verification("unknown", detail="the action changed while it was read")
        return msgspec.structs.replace(judged.verification, detail=judged.evidence and judged.evidence.detail)

    def report(self, action: Action) -> Report:
        """The action with its verification, which is unknown if the gateway cannot be asked."""
        if action.status is not Status.EXECUTED:
            return Report.of(action)
        if self._gateway_error is None:
            try:
                gateway = replace(self.gateway, timeout=min(self.gateway.timeout, _OPTIONAL_TIMEOUT))
                return Report.of(action, self.verification(action, gateway))
            except click.ClickException as error:
                self._gateway_error = error.message
        return Report.of(action, Verification("unknown", detail=self._gateway_error))

    def confirm(self, shown: str, question: str, instead: str) -> None:
        """Show and ask, on standard error. `instead` is the option that a script gives."""
        if not sys.stdin.isatty():
            raise click.UsageError(f"there is no terminal to ask on; a script gives {instead}")
        click.echo(shown, err=True)
        termios.tcflush(sys.stdin, termios.TCIFLUSH)  # what was typed before it was shown is no answer
        if not click.confirm(question, err=True):
            raise Refused("nothing was sent")

    def as_approver(self, path: str, request: object, kind: type[T]) -> T:
        return self.executor.post(path, request, kind, {"X-Approval-Secret": self._secret("APPROVAL_SECRET")})

    def print(self, value: object, text: str, *next_commands: str | None) -> None:
        lines = [text, *(self._next_line(each) for each in next_commands if each)]
        click.echo(json.dumps(msgspec.to_builtins(value), indent=2) if self.as_json else "\n".join(lines))

    def finish(self, report: Report, code: int = 0, note: str = "", step: NextStep | None = None) -> NoReturn:
        """Say where the action stands and what to do next, and exit. `step` replaces the usual next step."""
        report = report._replace(next_step=step or report.next_step)
        lines = filter(None, [display.outcome(report), note, report.next_step.advice])
        self.print(report.as_json(), "\n".join(lines), report.next_step.command)
        sys.exit(code)

    def advice_after(self, error: Refused | Unanswered) -> str:
        """The lines that end an error's message, if the command had found its action."""
        if self._action_id and isinstance(error, Unanswered):
            return f"\n{self._next_line(command('show', self._action_id))}"
        if self._action_id:
            with suppress(Refused, Unanswered):
                step = self.report(self.action(self._action_id)).next_step
                return f"\n{step.advice}" + (f"\n{self._next_line(step.command)}" if step.command else "")
        return ""

    def _next_line(self, next_command: str) -> str:
        return f"Next: {click.style(display.visible(next_command + self._options), bold=True)}"

    def _remote(self, name: str, token: str) -> Remote:
        origin = self._settings.origin(f"{name.upper()}_URL", _DEFAULT_URLS[name])
        return Remote(name, origin, self._secret(token), self._settings.seconds("TIMEOUT_SECONDS", _TIMEOUT))

    def _secret(self, name: str) -> str:
        if self._settings.has_secret(name):
            return self._settings.secret(name)
        if not sys.stdin.isatty():
            raise BadSetting(name, "is not set, is in no --secrets FILE, and there is no terminal to ask on")
        typed = click.prompt(PREFIX + name, hide_input=True, err=True)
        return Settings({PREFIX + name: typed.strip()}, SECRETS, None).secret(name)


def with_session(callback: Callable[..., None]) -> Callable[..., None]:
    """Give a command the options that all have, a `Session` as its first argument, and a full `action_id`."""

    @click.option(
        "--secrets",
        "secrets_file",
        type=click.Path(exists=True, dir_okay=False, path_type=Path),
        envvar=f"{PREFIX}SECRETS_FILE",
        show_envvar=True,
        help="A file of CYBERGUARD_NAME=value lines, with secrets and addresses.",
    )
    @click.option("--json", "as_json", is_flag=True, help="Print the result as JSON.")
    @wraps(callback)
    def run(secrets_file: Path | None, as_json: bool, **options: Any) -> None:
        session = Session(secrets_file, as_json)
        try:
            if "action_id" in options:
                options["action_id"] = session.full_id(options["action_id"])
            callback(session, **options)
        except (Refused, Unanswered) as error:
            raise type(error)(error.message + session.advice_after(error)) from None

    return run
