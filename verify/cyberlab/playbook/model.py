"""What playbooks and lab files are made of. These types are the language's definition."""

from typing import TYPE_CHECKING, Annotated, Any, Literal

from msgspec import Meta, field

from cyberlab.lab.messages import Fault, FaultKind, Http, Positive, Seconds, Shape, Traffic
from cyberlab.playbook.document import Node
from cyberlab.playbook.shapes import Conditions, Templated

if TYPE_CHECKING:
    from cyberlab.playbook.load import Loader
    from cyberlab.playbook.task import Task

Identifier = Annotated[
    str, Meta(pattern=r"^[A-Za-z_][A-Za-z0-9_]*$", description="a name of letters, digits and `_`")
]
Slug = Annotated[
    str,
    Meta(pattern=r"^[A-Za-z0-9][A-Za-z0-9_.-]*$", description="a name of letters, digits, `_`, `.` and `-`"),
]
Variables = dict[Identifier, Templated[Any]]
Argv = Annotated[list[str], Meta(min_length=1)]


class Tasks(list["Task"]):
    """A list of tasks, with its imports read in."""

    @classmethod
    def from_node(cls, node: Node, context: "Loader") -> "Tasks":
        return cls(context.tasks(node))


class LoopControl(Shape):
    loop_var: Identifier = "item"
    label: Templated[str] | None = None


class Keywords(Shape):
    """What any task may have beside its module."""

    name: Templated[str] | None = None
    vars: Variables = field(default_factory=dict)
    when: Conditions | None = None
    loop: Templated[list[Any]] | None = None
    loop_control: LoopControl = field(default_factory=LoopControl)
    register: Identifier | None = None
    until: Conditions | None = None
    retries: Templated[Annotated[int, Meta(ge=0, le=1_000_000)]] | None = None
    delay: Templated[Annotated[float, Meta(ge=0, le=3600)]] | None = None
    tags: str | list[str] = field(default_factory=list)
    no_log: bool = False
    observed: Variables = field(default_factory=dict)
    """Values to keep beside a task's result in the trace, such as a count. A proof reports those of checks."""


class Launcher(Shape):
    """The part of a service's entry that may hold templates."""

    command: Argv | None = None
    args: list[str] = field(default_factory=list)
    env: dict[str, str | None] = field(default_factory=dict)
    files: dict[str, str] = field(default_factory=dict)
    init: Argv | None = None
    ready: str | Argv | None = None
    ready_timeout: Seconds = 30
    autostart: bool = True


class Wiring(Shape):
    """The part of a service's entry that must be known before any template is filled in."""

    python: Annotated[str, Meta(pattern=r"^[\w.]+:[\w.]+$", description="module:function")] | None = None
    ports: list[Identifier] = field(default_factory=list)
    tls: bool = False
    after: str | list[str] = field(default_factory=list)


class ServiceEntry:
    def __init__(self, wiring: Wiring, launcher: Templated[Launcher]) -> None:
        self.wiring = wiring
        self.launcher = launcher
        self.after = [wiring.after] if isinstance(wiring.after, str) else wiring.after

    @classmethod
    def from_node(cls, node: Node, context: "Loader") -> "ServiceEntry":
        return context.service(node)


class EvidenceEntry(Shape):
    http: Templated[Http]
    format: Literal["raw", "json", "chain", "export"] = "json"
    key: Identifier | None = None
    """For a chain: the secret under which it is keyed."""
    optional: bool = False
    """Whether a 404 is no trouble."""


class Handout(Shape):
    """What `cyberlab up` gives the person who holds the lab open."""

    files: dict[Slug, Templated[str]] = field(default_factory=dict)
    """Written to `up_dir` with mode 0600. This is the way to hand out a secret."""
    message: Templated[str] | None = None
    """Printed once the lab is up, with secrets masked."""


class LabFile(Shape):
    services: dict[Slug, ServiceEntry]
    name: Slug | None = None
    image: Slug = "lab"
    dockerfile: Node | None = None
    secrets: list[Identifier] = field(default_factory=list)
    vars: Variables = field(default_factory=dict)
    setup: Tasks = field(default_factory=Tasks)
    manifest: Variables = field(default_factory=dict)
    evidence: dict[Slug, EvidenceEntry] = field(default_factory=dict)
    keep: list[Slug] = field(default_factory=list)
    """Services that `explore` leaves running between schedules. `setup` must reset them when `reused`."""
    up: Handout = field(default_factory=Handout)


class Schedule(list[Fault]):
    """Faults that are armed as `tasks` begins. They hold no templates, so they mean the same in every run."""

    @classmethod
    def from_node(cls, node: Node, context: "Loader") -> "Schedule":
        return cls(context.schedule(node))


class Exploration(Shape):
    """Narrows what `cyberlab explore` tries."""

    links: list[str] | None = None
    """Only these links, in which `*` stands for any text. By default all, the playbook's own included."""
    faults: list[FaultKind] | None = None
    """Only these faults. By default all but `delay` and `hold`."""
    ignore: list[Traffic] = field(default_factory=list)
    """Exchanges that come at times of their own, such as polls. They meet no fault and disturb no `quiet`."""


class Goal(Tasks):
    """Tasks that must all pass in one go; or conditions, which stand for one `assert`."""

    @classmethod
    def from_node(cls, node: Node, context: "Loader") -> "Goal":
        if not (isinstance(node.value, list) and any(isinstance(item.value, dict) for item in node.value)):
            for key in ("that", "assert"):
                node = Node({key: node}, "", node.source, node.line, height=node.height + 1)
            node = node.with_value([node])
        return cls(context.tasks(node))


class Settle(Shape):
    """When services that work in the background are done. It is awaited after each phase."""

    quiet: Annotated[float, Meta(ge=0, le=3600)] = 0
    """Seconds for which no exchange is under way on any link."""
    until: Goal = field(default_factory=Goal)
    """Conditions, or tasks that only read. They are tried until they pass."""
    timeout: Seconds = 10


class PlayEntry(Shape):
    lab: Node
    name: str | None = None
    vars: Variables = field(default_factory=dict)
    tags: str | list[str] = field(default_factory=list)
    pre_tasks: Tasks = field(default_factory=Tasks)
    tasks: Tasks = field(default_factory=Tasks)
    recover: Tasks = field(default_factory=Tasks)
    invariants: Tasks = field(default_factory=Tasks)
    breaks: list[str] = field(default_factory=list)
    """The evidence files that the play damages on purpose."""
    faults: Schedule = field(default_factory=Schedule)
    """A schedule. Once one of its faults has fired, `invariants` alone decide."""
    explore: Exploration = field(default_factory=Exploration)
    """Narrows what `cyberlab explore` tries."""
    settle: Settle | None = None
    """What to await after each phase, for services that work in the background."""


class Original(Shape, omit_defaults=True):
    """A play of another playbook, and the options with which it ran."""

    playbook: str
    """A bundled name or a path. Like `overlay`, it is relative to this file, or else to `written_in`."""
    play: str | None = None
    number: Positive = 1
    """Its place in the playbook, which decides unless exactly one play is named `play`."""
    overlay: str | None = None
    extra_vars: dict[str, Any] = field(default_factory=dict)
    tags: list[str] = field(default_factory=list)
    written_in: str | None = None


class ReplayEntry(Shape):
    """A play that runs another under a schedule of its own. Violations are written so."""

    replay: Original
    name: str | None = None
    faults: Schedule = field(default_factory=Schedule)
