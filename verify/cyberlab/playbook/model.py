"""What playbooks and lab files are made of. These types are the language's definition."""

from typing import TYPE_CHECKING, Annotated, Any, Literal

from msgspec import Meta, field

from cyberlab.lab.messages import Http, Seconds, Shape
from cyberlab.playbook.document import Node
from cyberlab.playbook.shapes import Conditions, Templated

if TYPE_CHECKING:
    from cyberlab.playbook.load import Loader
    from cyberlab.playbook.task import Task

Identifier = Annotated[str, Meta(pattern=r"^[A-Za-z_][A-Za-z0-9_]*$")]
Slug = Annotated[str, Meta(pattern=r"^[A-Za-z0-9][A-Za-z0-9_.-]*$")]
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

    python: Annotated[str, Meta(pattern=r"^[\w.]+:[\w.]+$")] | None = None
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
    up: Handout = field(default_factory=Handout)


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
