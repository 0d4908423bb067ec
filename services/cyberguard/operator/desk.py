"""What the operator's commands share: their settings and secrets, asking, and reporting."""

import json
import os
import sys
import termios
from collections.abc import Callable
from functools import cached_property, wraps
from pathlib import Path
from typing import Any, TypeVar

import click
import msgspec

from cyberguard.operator import display
from cyberguard.operator.remote import Refused, Remote
from cyberguard.protocol import Action
from cyberguard.settings import PREFIX, SECRETS, BadSetting, Settings

T = TypeVar("T")

_DEFAULT_URLS = {"executor": "http://127.0.0.1:8102", "gateway": "http://127.0.0.1:8103"}
_TIMEOUT = 60


class Desk:
    def __init__(self, secrets_file: Path | None, as_json: bool) -> None:
        self.as_json = as_json
        self._settings = Settings(os.environ, SECRETS, secrets_file)

    @cached_property
    def executor(self) -> Remote:
        return self._remote("executor", "EXECUTOR_TOKEN")

    @cached_property
    def gateway(self) -> Remote:
        return self._remote("gateway", "API_TOKEN")

    def action(self, action_id: str) -> Action:
        """The action, once its proposal is seen to be the one that its digest names."""
        action = self.executor.get(f"/actions/{action_id}", Action)
        if {action.action_id, action.proposal.action_id} != {action_id}:
            raise Refused(f"the executor was asked for {action_id}, and answered with another action")
        if action.proposal.digest() != action.proposal_sha256:
            raise Refused("the proposal that the executor sent does not match its proposal_sha256")
        return action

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

    def report(self, value: object, text: str) -> None:
        click.echo(json.dumps(msgspec.to_builtins(value), indent=2) if self.as_json else text)

    def conclude(self, action: Action, advice: str = "", code: int = 0) -> None:
        reason = f": {action.reason}" if action.reason else ""
        line = display.visible(f"{action.action_id} is {action.status}{reason}")
        self.report(action, f"{line}\n{advice}".rstrip())
        sys.exit(code)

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


def at_desk(command: Callable[..., None]) -> Callable[..., None]:
    """Give a command the options that all have, and a `Desk` as its first argument."""

    @click.option(
        "--secrets",
        "secrets_file",
        type=click.Path(exists=True, dir_okay=False, path_type=Path),
        envvar=f"{PREFIX}SECRETS_FILE",
        show_envvar=True,
        help="A file of CYBERGUARD_NAME=value lines, with secrets and addresses.",
    )
    @click.option("--json", "as_json", is_flag=True, help="Print the result as JSON.")
    @wraps(command)
    def with_desk(secrets_file: Path | None, as_json: bool, **options: Any) -> None:
        command(Desk(secrets_file, as_json), **options)

    return with_desk
