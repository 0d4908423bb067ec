"""A service's settings: environment variables with the prefix `CYBERGUARD_`."""

import re
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import TypeVar

import click
import msgspec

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

_ASSIGNMENT = re.compile(r"""^[ \t]*(?:export +)?(\w+)[ \t]*=[ \t]*(['"]?)(.*?)\2(?:[ \t]+#.*|[ \t]*)$""", re.M)
_YEAR = 365 * 24 * 3600

T = TypeVar("T")


class BadSetting(click.ClickException):
    exit_code = 2

    def __init__(self, name: str, problem: str) -> None:
        super().__init__(f"{PREFIX}{name} {problem}")


class Settings:
    """What one service may know. It refuses to start with a secret that belongs to another role."""

    def __init__(self, environ: Mapping[str, str], own: Collection[str], secrets_file: Path | None) -> None:
        self._given = _unprefixed(environ)
        self._filed = read_secrets_file(secrets_file) if secrets_file else {}
        self._seen: dict[str, str] = {}
        for name in SECRETS:
            if name in self._given and name not in own:
                raise BadSetting(
                    name, "is a secret of another role. Unset it; --secrets FILE reads only this role's own"
                )

    def __contains__(self, name: str) -> bool:
        return name in self._given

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

    def origin(self, name: str, *, may_end_in: str = "") -> Origin:
        try:
            return loopback_origin(self.get(name, str).removesuffix(may_end_in))
        except NotLoopback as error:
            raise BadSetting(name, f"is refused: {error}") from None


def read_secrets_file(path: Path) -> dict[str, str]:
    """Read `CYBERGUARD_NAME=value` lines, as `init-secrets` writes them or a shell would take them."""
    return _unprefixed(
        {line[1]: line[3] for line in _ASSIGNMENT.finditer(path.read_text("utf-8-sig", "replace"))}
    )


def _unprefixed(variables: Mapping[str, str]) -> dict[str, str]:
    return {
        name.removeprefix(PREFIX): value
        for name, value in variables.items()
        if value and name.startswith(PREFIX)
    }
