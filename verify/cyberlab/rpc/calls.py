"""What the runner asks of the supervisor. Each call names the type of its result."""

from typing import Literal

import msgspec

from cyberlab.model.events import LabEvent
from cyberlab.model.faults import Fault
from cyberlab.model.lab import Address, Outline, Program
from cyberlab.model.match import Traffic
from cyberlab.model.messages import Message
from cyberlab.model.stack import Member
from cyberlab.model.types import Json, StrictStruct
from cyberlab.rpc.orders import AnyOrder
from cyberlab.rpc.stream import Call as Call

SqlValue = None | bool | int | float | str


# A lab's life


class Opened(StrictStruct):
    services: dict[str, Address]
    tls: dict[str, str]
    """The paths `lab_ca`, `tls_cert` and `tls_key`, if the lab has an authority."""


class Open(Call[Opened]):
    """Reserve what the lab file's templates refer to. No secret is known yet."""

    services: dict[str, Outline]
    folders: list[str]
    preload: list[str]
    authority: bool
    members: dict[str, Member] = msgspec.field(default_factory=dict)
    """The containers of a Compose lab."""


class OpenLink(Call[int]):
    """Give the caller a port at which it reaches the callee through the proxy."""

    caller: str
    callee: str


class OpenForwardProxy(Call[int]):
    """Give the caller a port at which it reaches each service that has `hostnames`, by those names."""

    caller: str


class Launch(Call[list[str]]):
    """Start the services, and name those that started warm, or were recorded for that."""

    programs: dict[str, Program]
    ignore: list[Traffic]
    """The exchanges that are routine."""


class Download(StrictStruct):
    service: str
    request: bytes
    timeout: float


class Collected(StrictStruct):
    folder: str
    checksums: dict[str, str]
    statuses: dict[str, int]
    problems: dict[str, str]
    log_times: dict[str, list[tuple[float, int]]]
    """For the latest writes to each service's log: when it came, and how many lines it ended."""


class Collect(Call[Collected]):
    """Write the services' evidence and their logs to a folder."""

    evidence: dict[str, Download]


class Renew(Call[None]):
    """Make an open lab as good as new, except for the services to `keep`. Every address stays."""

    keep: list[str]


class Close(Call[None]):
    pass


# What tasks do


class HttpOutcome(StrictStruct, array_like=True):
    exchange: int
    reply: Message | None
    error: str | None


class SendHttp(Call[HttpOutcome]):
    service: str
    request: bytes
    timeout: float
    polled: bool
    """Whether it is repeated for as long as it takes, so that no schedule can count on it."""


class ServiceStatus(StrictStruct):
    running: bool
    exit_code: int | None
    log: str
    error: str | None
    lost: list[str] | None = None


class ControlService(Call[ServiceStatus]):
    name: str
    state: Literal["started", "stopped", "killed", "paused", "restarted", "power_lost"] | None
    env: dict[str, str | None]
    disk: Literal["full", "free"] | None


class SqlOutcome(StrictStruct):
    rows: list[dict[str, Json]] | None
    changed: int
    error: str | None


class RunSql(Call[SqlOutcome]):
    service: str
    db: str
    query: str
    params: list[SqlValue] | dict[str, SqlValue]


class QueryPostgres(Call[SqlOutcome]):
    service: str
    user: str
    password: str | None
    database: str
    query: str
    params: list[SqlValue] | dict[str, SqlValue]


class FileStatus(StrictStruct):
    exists: bool
    size: int | None = None
    sha256: str | None = None
    text: str | None = None
    files: list[str] | None = None


class ChangeFile(Call[FileStatus]):
    service: str
    path: str
    state: Literal["read", "written", "copied", "absent", "truncated"]
    content: str | None
    src: str | None
    size: int


class CommandOutcome(StrictStruct):
    code: int | None
    """`None` when it was killed for taking too long."""
    stdout: str
    stderr: str


class RunCommand(Call[CommandOutcome]):
    argv: list[str]
    service: str | None
    env: dict[str, str]
    stdin: str
    timeout: float


# Faults


class Arm(Call[str]):
    """Arm a fault, and return its ID."""

    fault: Fault


class ArmSchedule(Call[None]):
    """Arm a schedule's faults. From now on, exchanges that are not routine count for it."""

    faults: list[Fault]


class AwaitFault(Call[None]):
    id: str
    timeout: float


class Release(Call[None]):
    id: str


class ReleaseLate(Call[bool]):
    """Deliver the schedule's late requests, and say whether there were any. Its other faults stay armed."""


class AwaitQuiet(Call[bool]):
    """Wait until nothing has happened for `quiet` seconds, and say whether that came about in time."""

    revive: bool
    """Whether to start again the services that were killed or that crashed."""
    quiet: float | None
    timeout: float


class AwaitIdle(Call[None]):
    """Wait for the lab's processes to finish what they are doing, which on a busy machine may take a while."""

    timeout: float


class Healed(StrictStruct):
    shortfalls: dict[str, str]
    """How each fault fell short of what the play says, by its ID."""
    released: bool
    """Whether any request was still held or late."""


class Heal(Call[Healed]):
    """Disarm every fault, let go of whatever is held or late, and wait for the callee to answer it."""


class AwaitWrites(Call[list[str]]):
    """Wait until every write has been answered, and name those that still were not."""

    timeout: float


# What the runner tells the supervisor of a Compose lab. These get no response.


class Obeyed(Call[None]):
    id: int
    result: bytes = b""
    """Encoded, since only whoever gave the order knows its type."""
    error: str | None = None


class Wrote(Call[None]):
    container: str
    output: bytes


AnyCall = (
    Open
    | OpenLink
    | OpenForwardProxy
    | Launch
    | Collect
    | Renew
    | Close
    | SendHttp
    | ControlService
    | RunSql
    | QueryPostgres
    | ChangeFile
    | RunCommand
    | Arm
    | ArmSchedule
    | AwaitFault
    | Release
    | ReleaseLate
    | AwaitQuiet
    | AwaitIdle
    | Heal
    | AwaitWrites
    | Obeyed
    | Wrote
)


class Request(StrictStruct, array_like=True):
    id: int
    call: AnyCall


class Response(StrictStruct, array_like=True):
    id: int
    result: msgspec.Raw = msgspec.Raw(b"\xc0")
    """Left encoded, since only the caller knows its type."""
    error: str | None = None


class Report(StrictStruct, array_like=True):
    """Events come before the response that they led to."""

    events: list[LabEvent]
    response: Response | None
    order: tuple[int, AnyOrder] | None = None
