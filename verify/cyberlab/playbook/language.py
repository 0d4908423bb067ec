"""What playbooks and lab files are made of. These types are the language's definition."""

from typing import TYPE_CHECKING, Annotated, Any, Literal
from urllib.parse import urlsplit

from msgspec import Meta, field

from cyberlab import protocols
from cyberlab.model.evidence import EvidenceFormat
from cyberlab.model.faults import Fault
from cyberlab.model.match import Match, Traffic
from cyberlab.model.types import Positive, Seconds, StrictStruct
from cyberlab.playbook.document import Node
from cyberlab.playbook.modules import Argv, Http, Identifier, Variables
from cyberlab.playbook.shapes import Conditions, Templated

if TYPE_CHECKING:
    from cyberlab.playbook.load import Loader
    from cyberlab.playbook.task import Task

    ProtocolName = str
else:
    ProtocolName = Literal[protocols.NAMES]

Slug = Annotated[
    str,
    Meta(pattern=r"^[A-Za-z0-9][A-Za-z0-9_.-]*$", description="a name of letters, digits, `_`, `.` and `-`"),
]
Package = Annotated[
    str, Meta(pattern=r"^[a-z0-9][a-z0-9+.-]*[a-z0-9+]$", description="the name of a Debian package")
]
Hostname = Annotated[
    str,
    Meta(
        pattern=r"^(\*\.)?([a-z0-9][a-z0-9-]{0,62}\.)+[a-z][a-z0-9-]{0,62}$",
        max_length=253,
        description="a hostname in lower case, such as `a.b.example` or `*.b.example`, with no scheme or port",
    ),
]
Wait = Annotated[float, Meta(ge=0, le=3600)]


class Url(str):
    """Text that also has a `host` and a `port`, for programs that want them apart."""

    __slots__ = ()

    @property
    def host(self) -> str | None:
        return urlsplit(self).hostname

    @property
    def port(self) -> int | None:
        return urlsplit(self).port


class Tasks(list["Task"]):
    """A list of tasks, with its imports read in."""

    @classmethod
    def from_node(cls, node: Node, context: "Loader") -> "Tasks":
        return cls(context.tasks(node))


class LoopControl(StrictStruct):
    loop_var: Identifier = "item"
    """The name of the item."""
    label: Templated[str] | None = None
    """What to show of the item."""


class Keywords(StrictStruct):
    """What any task may have beside its module."""

    name: Templated[str] | None = None
    """On a block or import of one task, it names that task."""
    vars: Variables = field(default_factory=dict)
    """Variables for this task and those inside it, worked out in order."""
    when: Conditions | None = None
    """The task is skipped unless they hold."""
    loop: Templated[list[Any]] | None = None
    """Runs the task for each item. What it registers has each one's result under `results`."""
    loop_control: LoopControl = field(default_factory=LoopControl)
    """How the loop names its item."""
    register: Identifier | None = None
    """The variable that gets the result."""
    until: Conditions | None = None
    """The task is repeated until they hold, and fails if they never do."""
    retries: Templated[Annotated[int, Meta(ge=0, le=1_000_000)]] | None = None
    """Further tries; 200 with `until`. Without `until`, a check is repeated until it passes."""
    delay: Templated[Wait] | None = None
    """Seconds between tries; 0.05 by default."""
    tags: str | list[str] = field(default_factory=list)
    """For `--tags`. Inner tasks inherit them, and `always` is always chosen."""
    no_log: bool = False
    """Hides the task's values, in the trace too. With `set_fact`, the stored text is masked like a secret."""
    observed: Variables = field(default_factory=dict)
    """Values to keep beside a task's result in the trace, such as a count. A proof reports those of checks."""


class Launcher(StrictStruct):
    """The part of a service's entry that may hold templates."""

    command: Argv | None = None
    """The program and its arguments. Give this or `python`."""
    args: list[str] = field(default_factory=list)
    """Further arguments."""
    env: dict[str, str | None] = field(default_factory=dict)
    """Its environment, and the way to give it a secret."""
    files: dict[str, str] = field(default_factory=dict)
    """Written to its `data_dir` before its first start."""
    init: Argv | None = None
    """Runs once, before its first start."""
    cache_init: bool = False
    """Whether later labs of one command get a [copy](exploration-speed.md#a-slow-init) of what `init` made."""
    ready: str | Argv | None = None
    """A path that must answer 2xx, `tcp`, or a command that must succeed."""
    ready_timeout: Seconds = 30
    """Seconds that a start may take."""
    autostart: bool = True
    """Whether it starts with the lab."""
    sync_first_start: bool = False
    """With `watch_disk`: whether what it wrote until it was first ready counts as synced."""


class Wiring(StrictStruct):
    """The part of a service's entry that must be known before any template is filled in."""

    python: Annotated[str, Meta(pattern=r"^[\w.]+:[\w.]+$", description="module:function")] | None = None
    """`module:function`, which is imported once and forked. The lab file's folder is on the import path."""
    protocol: ProtocolName = "http"
    """What it speaks on its `port`."""
    port: Annotated[int, Meta(ge=1, le=65535)] | None = None
    """In a [Compose lab](compose.md#ports): the port for its `protocol`, and for `http` and `sql` tasks."""
    use: str | None = None
    """A [preset](protocols.md#presets). The other keys override its settings."""
    packages: list[Package] = field(default_factory=list)
    """For `-c docker`: Debian packages to add to the image."""
    url: (
        Annotated[
            str, Meta(pattern=r"^\w[\w+.-]*://[^{}]*ADDRESS[^{}]*$", description="a URL with `ADDRESS` in it")
        ]
        | None
    ) = None
    """The URL that clients get, with `ADDRESS` for its host and port. By default just the protocol's scheme."""
    ignore: list[Match] = field(default_factory=list)
    """Periodic requests to it, such as polls, to be treated as in `explore.ignore`."""
    ports: list[Identifier] = field(default_factory=list)
    """Names of further ports to reserve, as `ports.NAME`."""
    tls: bool = False
    """Whether it speaks TLS, with `tls_cert` and `tls_key`."""
    hostnames: list[Hostname] = field(default_factory=list)
    """[Outside hosts](protocols.md#outside-hosts) for which it stands in."""
    watch_disk: bool = False
    """Whether its `data_dir` is [watched](durability.md), for `crash` and `power_loss`. It needs Linux."""
    after: str | list[str] = field(default_factory=list)
    """Services that must be ready before it starts."""

    def url_at(self, port: int, host: str = "127.0.0.1") -> Url:
        pattern = self.url or f"{protocols.named(self.protocol).scheme}{'s' * self.tls}://ADDRESS"
        return Url(pattern.replace("ADDRESS", f"{host}:{port}"))


class ServiceEntry:
    def __init__(self, wiring: Wiring, launcher: Templated[Launcher]) -> None:
        self.wiring = wiring
        self.launcher = launcher
        self.after = [wiring.after] if isinstance(wiring.after, str) else wiring.after

    @classmethod
    def from_node(cls, node: Node, context: "Loader") -> "ServiceEntry":
        return context.service(node)


class EvidenceEntry(StrictStruct):
    http: Templated[Http]
    """The request whose reply is kept, made after the play."""
    format: EvidenceFormat = "json"
    """How it is checked, in the run and by `cyberlab verify`."""
    key: Identifier | None = None
    """For a chain: the secret under which it is keyed."""
    optional: bool = False
    """Whether the run can pass if the reply is 404."""


class Handout(StrictStruct):
    """What `cyberlab up` gives the person who holds the lab open."""

    files: dict[Slug, Templated[str]] = field(default_factory=dict)
    """Written to `up_dir` with mode 0600. This is the way to hand out a secret."""
    message: Templated[str] | None = None
    """Printed once the lab is up, with secrets masked."""


class LabFile(StrictStruct):
    services: dict[Slug, ServiceEntry]
    """By name. With `compose`, these override the Compose files' services, and null leaves one out."""
    compose: str | list[str] | None = None
    """[Compose files](compose.md), relative to this one, whose services each run in a container."""
    name: Slug | None = None
    """For the manifest; by default the file's."""
    image: Slug = "lab"
    """For `-c docker`: `lab`, or `cluster`."""
    dockerfile: Node | None = None
    """For `-c docker`: the path of a Dockerfile that extends the image."""
    secrets: list[Identifier] = field(default_factory=list)
    """Names of secrets, fresh and random for each run."""
    vars: Variables = field(default_factory=dict)
    """Defaults, which the play's `vars` and `-e` outrank."""
    setup: Tasks = field(default_factory=Tasks)
    """Run before each play, once the services are ready."""
    manifest: Variables = field(default_factory=dict)
    """IDs and mode labels for the bundle's manifest."""
    caveats: dict[Identifier, Templated[str]] = field(default_factory=dict)
    """What a run on this lab does not prove, for its report. One that comes out empty is left out."""
    evidence: dict[Slug, EvidenceEntry] = field(default_factory=dict)
    """Replies to keep in the bundle, by file name."""
    keep: list[Slug] = field(default_factory=list)
    """Services that `explore` leaves running between schedules. `setup` must reset them when `reused`."""
    up: Handout = field(default_factory=Handout)
    """What `cyberlab up` hands out."""


class Schedule(list[Fault]):
    """Faults that are armed as `tasks` begins. They hold no templates, so they mean the same in every run."""

    @classmethod
    def from_node(cls, node: Node, context: "Loader") -> "Schedule":
        return cls(context.schedule(node))


class Exploration(StrictStruct):
    """Narrows what `cyberlab explore` tries."""

    links: list[str] | None = None
    """Only these links. `*` is any text, and `"!a->b"` leaves one out. By default all."""
    faults: list[str] | None = None
    """Only these [faults](#faults), written like `links`. By default all but `delay` and `hold`."""
    timeout: Seconds = 5
    """The longest, in seconds, that the fault `timeout` keeps a reply from a caller that does not give up."""
    retry_wait: Wait = 5
    """The longest that a service is given, in seconds, to retry or go on after the lab seems quiet."""
    ignore: list[Traffic] = field(default_factory=list)
    """Periodic exchanges, such as polls. They are not faulted, and do not count against `settle.quiet`."""


class Goal(Tasks):
    """Tasks that must all pass in one go; or conditions, which stand for one `assert`."""

    @classmethod
    def from_node(cls, node: Node, context: "Loader") -> "Goal":
        if not (isinstance(node.value, list) and any(isinstance(item.value, dict) for item in node.value)):
            for key in ("that", "assert"):
                node = Node({key: node}, "", node.source, node.line, height=node.height + 1)
            node = node.with_value([node])
        return cls(context.tasks(node))


class Settle(StrictStruct):
    """When services that work in the background are done. It is awaited after each phase."""

    quiet: Wait = 0
    """Seconds for which no exchange is under way on any link."""
    until: Goal = field(default_factory=Goal)
    """Conditions, or tasks that only read. They are tried until they pass."""
    timeout: Seconds = 10
    """Seconds that it may take."""


class PlayEntry(StrictStruct):
    lab: Node
    """A bundled lab's name, a path relative to this file, or a [lab file](#lab-file) in place."""
    name: str | None = None
    """What the play proves."""
    vars: Variables = field(default_factory=dict)
    """Variables, which the lab file sees too."""
    tags: str | list[str] = field(default_factory=list)
    """For `--tags`."""
    pre_tasks: Tasks = field(default_factory=Tasks)
    """Preparation. Exploration leaves it alone."""
    tasks: Tasks = field(default_factory=Tasks)
    """What is being tested."""
    recover: Tasks = field(default_factory=Tasks)
    """What a client or operator does after trouble."""
    invariants: Tasks = field(default_factory=Tasks)
    """What must hold, whatever happened. All are checked, even after one has failed."""
    breaks: list[str] = field(default_factory=list)
    """The evidence files that the play damages on purpose."""
    faults: Schedule = field(default_factory=Schedule)
    """A schedule. Once one of its faults has fired, `invariants` alone decide."""
    explore: Exploration = field(default_factory=Exploration)
    """Narrows what `cyberlab explore` tries."""
    settle: Settle | None = None
    """What to await after each phase, for services that work in the background."""


class Original(StrictStruct, omit_defaults=True):
    """A play of another playbook, and the options with which it ran."""

    playbook: str
    """A bundled name or a path. Like `overlay`, it is relative to this file, or else to `written_in`."""
    play: str | None = None
    """Its name."""
    number: Positive = 1
    """Its position in the playbook. It is used unless exactly one play has the name in `play`."""
    overlay: str | None = None
    """As `--overlay`."""
    extra_vars: dict[str, Any] = field(default_factory=dict)
    """As `-e`."""
    needs: list[str] = field(default_factory=list)
    """Variables that held credentials. They are not stored, and must be given with `-e`."""
    secrets: list[str] = field(default_factory=list)
    """Secrets that must be given with `--secret`."""
    tags: list[str] = field(default_factory=list)
    """As `--tags`."""
    with_its_faults: bool = False
    """Whether its own `faults` stay, ahead of the replay's. They are not copied if they hold a credential."""
    written_in: str | None = None
    """The folder in which this file was written."""


class ReplayEntry(StrictStruct):
    """A play that runs another under a schedule of its own. `explore` writes violations in this form."""

    replay: Original
    """The play to run."""
    name: str | None = None
    """By default the original's."""
    faults: Schedule = field(default_factory=Schedule)
    """The schedule."""
    in_turn: bool = False
    """Whether the branches of `parallel` [take turns](exploration.md#races), as they did when it was found."""
    retry_wait: Wait = 0
    """The invariants are checked once no service has begun a write for this many seconds."""
