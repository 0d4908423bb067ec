"""Settings and secrets: variables with the prefix `CYBERGUARD_`, from the environment or else a file."""

import re
from collections.abc import Collection, Mapping
from difflib import get_close_matches
from pathlib import Path
from typing import TypeVar

import click
import msgspec

from cyberguard.web.client import TIMEOUT
from cyberguard.web.origin import NotLoopback, Origin, loopback_origin

PREFIX = "CYBERGUARD_"
SECRET_LENGTH = 32
SECRETS = (
    "LAB_ADMIN_TOKEN",
    "LAB_TARGET_TOKEN",
    "LAB_CONTROL_TOKEN",
    "EXECUTOR_TOKEN",
    "APPROVAL_SECRET",
    "AUDIT_HMAC_KEY",
    "AUDIT_READER_TOKEN",
    "API_TOKEN",
    "EVIDENCE_HMAC_KEY",
    "ALERT_TOKEN",
    "ALERT_HMAC_KEY",
    "BRIDGE_TOKEN",
)

SETTINGS = (
    "ALLOWLIST",
    "APPROVAL_TTL_SECONDS",
    "AUDIT_VERIFY_URL",
    "BACKEND_TIMEOUT_SECONDS",
    "DATA_DIR",
    "EXECUTION_MODE",
    "EXECUTOR_URL",
    "GATEWAY_URL",
    "KUBECONFIG",
    "KUBE_CONTEXT",
    "LAB_URL",
    "POLICY",
    "PROMETHEUS_URL",
    "REMINDER_SECONDS",
    "TIMEOUT_SECONDS",
    "WRITE_TIMEOUT_SECONDS",
)
"""Every setting that is not a secret. One file may serve several commands, so each accepts them all."""

_ASSIGNMENT = re.compile(r"""(?:export\s+)?(\w+)\s*=(?:\s+#.*|\s*(['"]?)(.*?)\2(?:\s+#.*)?)""")
_YEAR = 365 * 24 * 3600

T = TypeVar("T")


class BadSetting(click.ClickException):
    exit_code = 2

    def __init__(self, name: str, problem: str) -> None:
        super().__init__(f"{PREFIX}{name} {problem}")


class BadFile(click.ClickException):
    exit_code = 2


class Settings:
    """What one service may know. It refuses to start with a secret that belongs to another role."""

    def __init__(self, environ: Mapping[str, str], own: Collection[str], secrets_file: Path | None) -> None:
        from_environ = {
            name.removeprefix(PREFIX): value
            for name, value in environ.items()
            if value and name.startswith(PREFIX)
        }
        self._filed = read_secrets_file(secrets_file) if secrets_file else {}
        filed = {name: value for name, value in self._filed.items() if name in SETTINGS}
        self._given = filed | from_environ
        self.overridden = [name for name, value in filed.items() if self._given[name] != value]
        """The file's settings to which the environment gives another value."""
        self._seen: dict[str, str] = {}
        for name in SECRETS:
            if name in self._given and name not in own:
                raise BadSetting(
                    name, "is a secret of another role. Unset it; --secrets FILE reads only this role's own"
                )

    def __contains__(self, name: str) -> bool:
        """A secret counts only if it is in the environment, because a shared file has every role's."""
        return name in self._given

    def has_secret(self, name: str) -> bool:
        return name in self._given or name in self._filed

    def secret(self, name: str) -> str:
        value = self._given.get(name) or self._filed.get(name)
        if not value:
            raise BadSetting(name, "is not set; `cyberguard init-secrets` makes the secrets")
        if len(value) < SECRET_LENGTH:
            raise BadSetting(name, f"must have {SECRET_LENGTH} characters or more")
        if not all("!" <= character <= "~" for character in value):
            raise BadSetting(name, "must be printable ASCII with no spaces")
        if (twin := self._seen.setdefault(value, name)) != name:
            raise BadSetting(name, f"must differ from {PREFIX}{twin}")
        return value

    def get(self, name: str, kind: type[T], default: T | None = None) -> T:
        assert name in SETTINGS, f"{name} must be listed in SETTINGS, or a file could not set it"
        if name not in self._given:
            if default is None:
                raise BadSetting(name, "is not set")
            return default
        try:
            return msgspec.convert(self._given[name], kind, strict=False)
        except msgspec.ValidationError as error:
            raise BadSetting(name, f"cannot be {self._given[name]!r}: {error}") from None

    def seconds(self, name: str, default: float) -> float:
        if not 0 < (value := self.get(name, float, default)) <= _YEAR:
            raise BadSetting(name, "must be more than 0 seconds, and at most a year")
        return value

    @property
    def backend_timeout(self) -> float:
        return self.seconds("BACKEND_TIMEOUT_SECONDS", TIMEOUT)

    def origin(self, name: str, default: str | None = None, *, may_end_in: str = "") -> Origin:
        try:
            return loopback_origin(self.get(name, str, default).removesuffix(may_end_in))
        except NotLoopback as error:
            raise BadSetting(name, f"is refused: {error}") from None


def read_secrets_file(path: Path) -> dict[str, str]:
    """Read `CYBERGUARD_NAME=value` lines, as `init-secrets` writes them or a shell would take them.

    A line that could be meant for us is used or refused, never skipped. No message repeats a value.
    """
    found: dict[str, str] = {}
    for number, line in enumerate(path.read_text("utf-8-sig", "replace").split("\n"), start=1):
        try:
            if assignment := _assignment(line.strip()):
                name, value = assignment
                if name in SETTINGS and found.get(name, value) != value:
                    raise ValueError(f"{PREFIX}{name} was set to something else on an earlier line")
                found[name] = value
        except ValueError as error:
            raise BadFile(f"{path}, line {number}: {error}") from None
    return {name: value for name, value in found.items() if value}


def _assignment(line: str) -> tuple[str, str] | None:
    """A line's name and value. There is none in a comment, or in another program's variable."""
    if not line or line.startswith("#"):
        return None
    match = _ASSIGNMENT.fullmatch(line)
    if "\N{REPLACEMENT CHARACTER}" in (match[3] or "" if match else line) or "\0" in line:
        raise ValueError("it is not in UTF-8")
    if not match:
        raise ValueError(f"it is neither {PREFIX}NAME=value nor a comment")
    variable, value, known = match[1], match[3] or "", (*SETTINGS, *SECRETS)
    name = variable.upper().removeprefix(PREFIX)
    if variable == PREFIX + name and name in known:
        return name, value
    meant = get_close_matches(name, known, n=1)
    is_for_us = get_close_matches(variable.upper()[: len(PREFIX)], [PREFIX], cutoff=0.8)
    if is_for_us or (name in known and variable != "KUBECONFIG"):  # that one is kubectl's
        raise ValueError(
            f"{variable} is not a setting" + (f"; did you mean {PREFIX}{meant[0]}?" if meant else "")
        )
    return None
