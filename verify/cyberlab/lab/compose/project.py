"""A team's Compose files, resolved by Compose."""

import os
import posixpath
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import msgspec

from cyberlab.lab.compose import keys, program, spec
from cyberlab.model.errors import BadUsage
from cyberlab.model.masking import Masker

MAX_CONTAINERS = 64

_DOTENV = "cyberlab-dotenv"
"""A service that is added to the files, so that Compose reads `.env` into it by its own rules."""
_VARIABLE = re.compile(r"\$\{?(\w+)")
_UNSET = re.compile(r'The \\?"(\w+)\\?" variable is not set')
_WORD = re.compile(r"""[^\s"'\\=]+""")
_NO_SECRETS = {"HOME", "PATH", "PWD", "USER"}
_MAX_SECRET = 1024 * 1024


@dataclass(frozen=True)
class Settings:
    """What the lab file adds to a service, as far as it must be known before its container is made."""

    protocol: str | None = None
    port: int | None = None
    ready: str | None = None
    """`started` or `exited`, if the lab file says so."""
    hostnames: Sequence[str] = ()
    is_addressed: bool = False
    """Whether the play sends it requests."""


@dataclass(frozen=True)
class Project:
    name: str
    files: Sequence[Path]
    entries: Mapping[str, Mapping[str, Any]] = field(repr=False)
    """Each service with all its keys."""
    services: Mapping[str, spec.Service] = field(repr=False)
    secrets: Mapping[str, spec.Content] = field(repr=False)
    configs: Mapping[str, spec.Content] = field(repr=False)
    dotenv: Mapping[str, str] = field(repr=False)
    as_written: str = field(repr=False)
    """Its services' environments and commands, included files too, before variables are filled in."""
    unset: Sequence[str]
    """The variables that the files use, and that neither `.env` nor the shell sets."""
    settings: Mapping[str, Settings] = field(default_factory=dict)

    @property
    def warning(self) -> str | None:
        if not self.unset:
            return None
        return (
            f"{self.files[0].name} uses variables that are not set, and so are empty: {', '.join(self.unset)}"
        )

    def refusals(self, name: str) -> Iterator[tuple[str, str]]:
        """Yield each key of a service that the lab cannot honour, with the reason."""
        yield from keys.refusals(self.entries[name])
        for _, grant, content in self.grants(service := self.services[name]):
            if content is None:
                key = "secrets" if grant in service.secrets else "configs"
                yield key, f"`{grant.source}` is external, or its variable is not set"

    def grants(self, service: spec.Service) -> Iterator[tuple[str, spec.Grant, Path | bytes | None]]:
        """Yield each secret and config of a service, with its path in the container and its content."""
        for folder, known, used in (
            ("/run/secrets", self.secrets, service.secrets),
            ("/", self.configs, service.configs),
        ):
            for grant in used:
                path = posixpath.join(folder, grant.target or grant.source)
                yield path, grant, self._content(known[grant.source])

    def text_at(self, service: spec.Service, path: str) -> str:
        """Read the secret or config that a service has at a path, if it has one."""
        content = next((content for at, _, content in self.grants(service) if at == path), None)
        return _start_of(content).decode(errors="replace")

    def teach(self, masker: Masker) -> None:
        """Give the masker each value that is kept out of the Compose files, whatever its name."""
        written, services = self.as_written.replace("$$", "$"), self.services.values()
        values = {value for service in services for value in service.env.values()}
        lines = (" ".join([*(each.entrypoint or ()), *(each.command or ())]) for each in services)
        words = {word for line in lines for word in _WORD.findall(line)}
        from_the_shell = {*_VARIABLE.findall(self.as_written.replace("$$", ""))} - _NO_SECRETS
        kept_out = {
            *self.dotenv.values(),
            *(os.environ[name] for name in from_the_shell if name in os.environ),
            *(value for value in values | words if value not in written),
        }
        for value in sorted(kept_out - self.services.keys()):
            masker.add_credential("", value)
        for secret in self.secrets.values():
            text = _start_of(self._content(secret)).decode(errors="replace")
            masker.add_credential("", text, is_given=True)
            masker.learn(text)
        masker.learn(self.dotenv)
        masker.learn([_start_of(self._content(config)) for config in self.configs.values()])
        for service in self.services.values():
            masker.learn([service.env, service.command, service.entrypoint, service.build])

    def _content(self, of: spec.Content) -> Path | bytes | None:
        """There is none for an external secret or config, or one whose variable is not set."""
        if of.file:
            return Path(of.file)
        text = {**self.dotenv, **os.environ}.get(of.environment) if of.environment else of.content
        return None if text is None else os.fsencode(text)


def resolve(files: Sequence[Path]) -> Project:
    dotenv = files[0].with_name(".env")
    added = {_DOTENV: {"image": "none", "env_file": [".env"] * dotenv.is_file()}}
    options = [word for file in (*files, "-") for word in ("--file", str(file))]
    done = program.ask([*options, "config", "--format", "json"], msgspec.json.encode({"services": added}))
    if done.returncode:
        raise BadUsage(f"Compose cannot read {files[0].name}: {_without_values(done.stderr, dotenv)}")
    resolved = _unescaped(msgspec.json.decode(done.stdout))
    entries = resolved["services"]
    values = entries.pop(_DOTENV).get("environment", {})
    try:
        services = msgspec.convert(entries, dict[str, spec.Service], strict=False)
        secrets, configs = (
            msgspec.convert(resolved.get(kind, {}), dict[str, spec.Content]) for kind in ("secrets", "configs")
        )
    except msgspec.ValidationError as error:
        raise BadUsage(f"the lab cannot use what Compose made of {files[0].name}: {error}") from None
    values = {name: value for name, value in values.items() if value is not None}
    running = {name: service for name, service in services.items() if service.replicas}
    for name, service in running.items():
        for variable in (key for key, value in service.env.items() if "\N{REPLACEMENT CHARACTER}" in value):
            raise BadUsage(
                f"{variable} of the service {name} is not UTF-8; save its .env or `env_file` as UTF-8"
            )
    unset = sorted({*_UNSET.findall(done.stderr.decode(errors="replace"))})
    return Project(
        resolved.get("name", ""), files, entries, running, secrets, configs, values, _as_written(files), unset
    )


def _as_written(files: Sequence[Path]) -> str:
    """Some versions of Compose cannot print every file with its variables left in."""
    options = [word for file in files for word in ("--file", str(file))]
    done = program.ask([*options, "config", "--no-interpolate", "--format", "json"], b"")
    if done.returncode:
        return b"".join(map(_start_of, files)).decode(errors="replace")
    services = msgspec.json.decode(done.stdout).get("services", {}).values()
    return "\n".join(
        _texts([entry.get(key) for entry in services for key in ("environment", "command", "entrypoint")])
    )


def _texts(value: object) -> Iterator[str]:
    if isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _texts(item)
    elif value is not None:
        yield value if isinstance(value, str) else msgspec.json.encode(value).decode()


def _unescaped(value: Any) -> Any:
    """Compose prints `$` as `$$`, so that its output can be read again."""
    if isinstance(value, dict):
        return {key: _unescaped(item) for key, item in value.items()}
    if isinstance(value, list):
        return [*map(_unescaped, value)]
    return value.replace("$$", "$") if isinstance(value, str) else value


def _without_values(said: bytes, dotenv: Path) -> str:
    """Return Compose's error without the lines and values of environment files, which it may quote."""
    lines = (line for line in said.decode(errors="replace").splitlines() if "level=warning" not in line)
    text = re.sub(
        r"(?s)(failed to (?:read|load) .*?: (?:line \d+)?).*",
        r"\1 is malformed, or not UTF-8",
        "\n".join(lines),
    )
    masker = Masker()
    for value in _values_in(_start_of(dotenv).decode(errors="replace")):
        masker.add_credential("", value)
    return masker.text(text.strip())


def _values_in(dotenv: str) -> Iterator[str]:
    return (line.partition("=")[2].partition(" #")[0].strip(" '\"") for line in dotenv.splitlines())


def _start_of(content: Path | bytes | None) -> bytes:
    """A file that cannot be read holds nothing to mask. The code that needs it reports that."""
    if not isinstance(content, Path):
        return content or b""
    try:
        with content.open("rb") as file:
            return file.read(_MAX_SECRET)
    except OSError:
        return b""
