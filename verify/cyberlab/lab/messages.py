"""What the runner and the supervisor say to each other."""

from typing import Annotated, Any, Literal

from msgspec import UNSET, Meta, Struct, UnsetType, field

CLIENT = "client"
"""The caller on the links that `http` tasks use, such as `client->executor`."""

MAX_TRACED_BODY = 64 * 1024

Seconds = Annotated[float, Meta(gt=0, le=86400)]
Positive = Annotated[int, Meta(ge=1)]


class Shape(Struct, forbid_unknown_fields=True):
    pass


class Call(Shape, tag=True, tag_field="_call"):
    """Something that the runner asks of the supervisor."""


# Opening and closing a lab


class Outline(Shape):
    ports: list[str]
    tls: bool


class Open(Call):
    """Reserve what the lab file's templates refer to. No secret is known yet."""

    services: dict[str, Outline]
    folders: list[str]
    preload: list[str]
    authority: bool


class Address(Shape):
    port: int
    url: str
    ports: dict[str, int]
    data_dir: str


class Opened(Shape):
    services: dict[str, Address]
    tls: dict[str, str]
    """The paths `lab_ca`, `tls_cert` and `tls_key`, if the lab has an authority."""


class OpenLinks(Call):
    links: list[str]


class Program(Shape):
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


class Launch(Call):
    programs: dict[str, Program]


class Collect(Call):
    """Write the services' evidence, their logs and the checksums of both, and say in which folder."""

    evidence: dict[str, "Http"]
    secrets: dict[str, str]


class Collected(Shape):
    folder: str
    statuses: dict[str, int]
    problems: dict[str, str]


class Renew(Call):
    """Make an open lab as good as new, except for the services to `keep`. Every address stays."""

    keep: list[str]


class Close(Call):
    pass


# Tasks. A playbook's arguments for these modules are the call itself.


class Http(Call):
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
    query: dict[str, str | list[str] | None] = field(default_factory=dict)
    """One that is null is left out, and a list repeats its name."""
    json: Any = UNSET
    """The body, as JSON."""
    body: str | None = None
    """The body, as text."""
    timeout: Seconds = 30
    """Seconds to wait for the reply."""


class Poll(Call):
    """A request that is repeated for as long as it takes, so that no schedule can count on it."""

    request: Http


class Control(Call):
    name: str
    """Which of the lab's services."""
    state: Literal["started", "stopped", "killed", "paused", "restarted"] | None = None
    """`stopped` is SIGTERM and `killed` SIGKILL; `restarted` kills, then starts. `started` also resumes."""
    env: dict[str, str | None] = field(default_factory=dict)
    """Changes its settings for good; null removes one."""
    disk: Literal["full", "free"] | None = None
    """While it is `full`, the running process can write to no file. It needs Linux."""


class Sql(Call):
    service: str
    """Whose database."""
    db: str
    """The file, relative to the service's `data_dir`."""
    query: str
    """One or more statements. The rows are those of the last."""
    params: list[Any] | dict[str, Any] = field(default_factory=list)
    """Values for `?` or `:name`."""


class File(Call):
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


class Command(Call):
    argv: Annotated[list[str], Meta(min_length=1)]
    """The program and its arguments. `command: [...]` is short for this."""
    service: str | None = None
    """Runs it in that service's `data_dir`."""
    env: dict[str, str] = field(default_factory=dict)
    """Its environment, and the way to give it a secret."""
    stdin: str = ""
    """Its input."""
    timeout: Seconds = 60
    """Seconds after which it is killed."""


# Faults

FaultKind = Literal[
    "drop_request",
    "drop_response",
    "late",
    "duplicate",
    "respond",
    "respond_after",
    "replay_response",
    "delay",
    "hold",
    "kill_caller_before",
    "kill_caller_after",
    "kill_callee_before",
    "kill_callee_after",
]


class Match(Shape, omit_defaults=True):
    method: str | None = None
    """In any case."""
    path: str | None = None
    """Without the query. `*` is any part of one segment, and `**` is anything."""
    query: dict[str, str] = field(default_factory=dict)
    """Parameters that it must have."""
    headers: dict[str, str] = field(default_factory=dict)
    """Headers that it must have."""
    json: Any = UNSET
    """What its body must match, as in `expect`."""


class Traffic(Match, omit_defaults=True):
    link: str = "*"
    """A `*` stands for any text."""


class Moment(Shape, omit_defaults=True):
    """The arrival of one request."""

    link: str
    """As `caller->callee`."""
    match: Match = field(default_factory=Match)
    """Which requests count."""
    nth: Positive = 1
    """Which of those."""


class Fault(Call, omit_defaults=True):
    link: str
    """As `caller->callee`. The playbook itself is `client`."""
    do: FaultKind
    """What happens to the request."""
    id: str | None = None
    """A name for `wait` and `release`."""
    match: Match = field(default_factory=Match)
    """Which requests count."""
    nth: Positive = 1
    """The first of those on which it fires."""
    times: Positive | Literal["always"] = 1
    """On how many."""
    optional: bool = False
    """Whether the play can pass although it fires fewer `times`, or never."""
    before: Moment | UnsetType = UNSET
    """For `late`, and `duplicate` with a late copy: the request that it is released just ahead of."""
    status: Annotated[int, Meta(ge=200, le=599)] | UnsetType = UNSET
    """For `respond` and `respond_after`; 503 by default."""
    headers: dict[str, str] | UnsetType = UNSET
    """For the same. A `Content-Length` that is too large makes a cut-off reply."""
    json: Any = UNSET
    """For the same: the body, as JSON."""
    body: str | UnsetType = UNSET
    """For the same: the body, as text."""
    copy: Literal["now", "late"] | UnsetType = UNSET
    """For `duplicate`: when the copy arrives; `now` by default."""
    reply: Literal["first", "second"] | UnsetType = UNSET
    """For `duplicate`: which reply the caller gets; `first` by default."""
    of: Match | UnsetType = UNSET
    """For `replay_response`: whose reply. By default the latest of this method and path, or else method."""
    seconds: Seconds | UnsetType = UNSET
    """For `delay`."""


class Wait(Call):
    wait: str
    """Waits until the fault with this `id` has fired all its `times`."""
    timeout: Seconds = 30
    """Seconds to wait."""


class Release(Call):
    release: str
    """Lets go of what the fault with this `id` holds, and disarms it."""


class Follow(Call):
    """Arm a schedule. From now on exchanges count for it, except polls and those to `ignore`."""

    faults: list[Fault]
    ignore: list[Traffic]


class ReleaseLate(Call):
    """Deliver the schedule's late requests, and say whether there were any. Its other faults stay armed."""


class Rest(Call):
    """Wait until nothing has happened for `quiet` seconds, and say whether that came about in time."""

    revive: bool
    """Whether to start again the services that were killed or that crashed."""
    quiet: float | None
    timeout: float
    ignore: list[Traffic]


class Heal(Call):
    """Disarm every fault, let go of whatever is held or late, and wait for the callee to answer it."""


class Healed(Shape):
    unfired: dict[str, str]
    """How each fault fell short of its `times`, by its ID."""
    released: bool
    """Whether any request was still held or late."""


AnyCall = (
    Open
    | OpenLinks
    | Launch
    | Collect
    | Renew
    | Close
    | Http
    | Poll
    | Control
    | Sql
    | File
    | Command
    | Fault
    | Wait
    | Release
    | Follow
    | ReleaseLate
    | Rest
    | Heal
)


# What happens in the lab


class HttpMessage(Shape, array_like=True):
    status: int | None
    headers: dict[str, str]
    """By lower-case name; repeated headers are joined with commas."""
    body: bytes | None
    """`None` when it is too large to keep."""
    size: int
    sha256: str | None


class HttpResult(Shape):
    exchange: int
    reply: HttpMessage | None
    error: str | None


class Exchange(Shape, tag="exchange"):
    """One request on a link, and what became of it. It is sent again, whole, when it changes."""

    number: int
    at: float
    link: str
    method: str
    target: str
    request: HttpMessage
    counts: bool = False
    """Whether a schedule can name it."""
    fault: FaultKind | None = None
    deliveries: int = 0
    reply: HttpMessage | None = None
    """The callee's first reply, whether or not the caller got it."""
    caller_got: HttpMessage | Literal["reply", "nothing"] | None = None
    ended: float | None = None


class FaultEvent(Shape, tag="fault"):
    at: float
    id: str
    do: FaultKind
    link: str
    state: Literal["armed", "fired", "released"]
    exchange: int | None = None
    """The one on which it fired, or before which it was released."""


ServiceState = Literal["started", "stopped", "killed", "paused", "resumed", "exited", "disk_full", "disk_free"]


class ServiceEvent(Shape, tag="service"):
    at: float
    name: str
    state: ServiceState
    exit_code: int | None = None


Event = Exchange | FaultEvent | ServiceEvent


# Frames


class Request(Shape, array_like=True):
    id: int
    call: AnyCall


class Response(Shape, array_like=True):
    id: int
    result: Any = None
    error: str | None = None


class Report(Shape, array_like=True):
    """Events come before the response that they led to."""

    events: list[Event]
    response: Response | None
