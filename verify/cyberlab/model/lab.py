"""The description of a lab: what its services need, where they are, and how they are started."""

from cyberlab.model.types import StrictStruct


class Outline(StrictStruct):
    """What must be known of a service before any template is filled in."""

    protocol: str
    ports: list[str]
    tls: bool
    hostnames: list[str]


class Address(StrictStruct):
    port: int
    ports: dict[str, int]
    data_dir: str
    host: str = "127.0.0.1"
    protocols: tuple[str, ...] = ()
    """For a container: the protocol of each known port, the main one first. One still to be seen is `http`."""
    url: str | None = None
    """For a container that has a login: its URL, with `ADDRESS` in it."""


class Program(StrictStruct):
    """A service's entry in the lab file, with its templates filled in."""

    command: list[str] | None
    python: str | None
    args: list[str]
    env: dict[str, str]
    files: dict[str, str]
    init: list[str] | None
    ready: str | list[str] | None
    ready_timeout: float
    after: list[str]
    autostart: bool
    watch_disk: bool = False
    sync_first_start: bool = False
    cache_init: bool = False
    exploration: str | None = None
    """If it may start warm: names the exploration, whose labs differ only in ports, folders and secrets."""

    @property
    def command_lines(self) -> list[str]:
        """The arguments that every process on the machine can read."""
        ready = self.ready if isinstance(self.ready, list) else ()
        return [*(self.command or ()), *self.args, *(self.init or ()), *ready]
