"""Reads a playbook into plays, with every import and lab file, and finds what can be found before running."""

import re
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

from cyberlab.model.errors import BadUsage, suggestion
from cyberlab.model.faults import FAULTS, Fault
from cyberlab.model.matching import MAX_DEPTH
from cyberlab.model.selection import unmatched
from cyberlab.playbook import credentials, document, labfile, replay, shapes
from cyberlab.playbook.document import MAX_NODES, Node
from cyberlab.playbook.labfile import Lab
from cyberlab.playbook.language import Keywords, Launcher, PlayEntry, ReplayEntry, ServiceEntry, Wiring
from cyberlab.playbook.modules import MODULES
from cyberlab.playbook.play import Options, Play
from cyberlab.playbook.shapes import Templated
from cyberlab.playbook.source import PlaybookError
from cyberlab.playbook.task import Expectation, Group, Step, Task
from cyberlab.playbook.template import Template
from cyberlab.system import bundled

TLS_NAMES = {"lab_ca", "tls_cert", "tls_key"}
BUILT_IN = {"secrets", "services", "links", "exchanges", "lab_dir", "run_uuid", "reused", *TLS_NAMES}
_LOCAL = {"response", "port", "ports", "data_dir", "link", "up_dir", "loop"}

_GROUPS = ("block", "parallel", "import_tasks")
_KEYWORDS = frozenset(Keywords.__struct_fields__)
_TASK_KEYS = {*_KEYWORDS, *MODULES, *_GROUPS, "always", "expect"}
_CLIENTS_LINK = re.compile(r"""\blinks\[\s*['"]client->([\w.-]+)""")
_MEMBER = re.compile(r"(?<![\w.'\"])(secrets|services)\.(\w+)\b(?!\()")


def load(path: Path, options: Options = Options()) -> list[Play]:  # noqa: B008
    documents: dict[Path, Node] = {}
    root = documents[path.resolve()] = document.read(path.resolve())
    entries, budget = _plays_in(root), [MAX_NODES - root.size]
    return [
        Loader(root, documents, budget).play(node, options, number) for number, node in enumerate(entries, 1)
    ]


def load_lab(path: Path, options: Options) -> Play:
    """Make a play that has no tasks from a lab file."""
    root = document.read(path.resolve())
    return Loader(root, {}, [MAX_NODES - root.size]).play(root.with_value({"lab": root}), options, 1)


def _plays_in(root: Node) -> list[Node]:
    if not isinstance(root.value, list) or not root.value:
        is_lab = isinstance(root.value, dict) and not root.value.keys().isdisjoint(("services", "compose"))
        labfile.refuse_compose_file(root)
        hint = (
            "This looks like a lab file; name it in a play's `lab`." if is_lab else "Start with `- name: ...`."
        )
        raise root.error(f"a playbook is a list of plays, and this is {shapes.describe(root)}", hint)
    return root.value


def _find_tasks(reference: Node, name: str) -> Path:
    """Take a name as a path from the importing file, or else as bundled tasks such as `rollback/alert`."""
    path = reference.source.path.parent / name
    if "\0" in name or path.suffix or path.is_file():
        return path
    known = {p.relative_to(bundled.TASKS).with_suffix("").as_posix(): p for p in bundled.TASKS.rglob("*.yaml")}
    if name not in known:
        beside = (file.name for file in path.parent.glob("*.y*ml"))
        raise reference.error(f"there is no file or bundled task `{name}`", suggestion(name, [*known, *beside]))
    return known[name]


class Loader:
    """Loads one play. The plays of a playbook share its parsed files and its budget of nodes."""

    def __init__(self, root: Node, documents: dict[Path, Node], budget: list[int]) -> None:
        self.templates: list[Template] = []
        self.defined: set[str] = set()
        self.services_named: list[Node] = []
        self.addressed: set[str] = set()
        """The services to which tasks send requests."""
        self.has_containers = False
        self._documents = documents
        self._budget = budget
        self._sources = {root.source.path: root}
        self._following = [root.source.path]
        self._depth = 0
        self._imports: dict[tuple[Path, int], tuple[list[Task], int]] = {}

    def play(self, node: Node, options: Options, number: int) -> Play:
        if shapes.mapping(node, "a play").keys() & MODULES.keys():
            raise node.error(
                "this is a task, and a playbook is a list of plays", "Put it under a play's `tasks`."
            )
        if "replay" in node.value:
            return self._replay(node, options)
        entry: PlayEntry = shapes.read(PlayEntry, node, self)
        overlay = document.read(options.overlay.resolve()) if options.overlay else None
        lab = labfile.load(entry.lab, overlay, self)
        self._define(entry.vars)
        self._define(lab.file.vars)
        self._check_extra_vars(options.extra_vars)
        self._check_names({*BUILT_IN, *_LOCAL, *self.defined, *options.extra_vars}, lab, options.secrets)
        for name in unmatched(entry.explore.faults or (), FAULTS):
            raise (
                node.value["explore"]
                .value["faults"]
                .error(f"there is no fault `{name}`", suggestion(name, FAULTS))
            )
        for name in entry.breaks:
            if name not in lab.file.evidence:
                raise node.value["breaks"].error(
                    f"the lab keeps no `{name}`", suggestion(name, lab.file.evidence)
                )
        for name in lab.file.keep:
            if name not in lab.file.services:
                raise entry.lab.error(
                    f"the lab has no service `{name}` to `keep`", suggestion(name, lab.file.services)
                )
        scripted = {name for template in self.templates for name in _CLIENTS_LINK.findall(template.text)}
        uses_tls = any(service.wiring.tls or service.wiring.hostnames for service in lab.file.services.values())
        return Play(
            name=entry.name or Path(node.source.file_name).stem,
            where=node.where,
            entry=entry,
            lab=lab,
            needs=lab.needs({t.where.source for t in self.templates if "lab_dir" in t.names}),
            needs_authority=uses_tls or any(TLS_NAMES & template.names for template in self.templates),
            sources=list(dict.fromkeys([*(root.source for root in self._sources.values()), *lab.sources])),
            origin=node.source,
            number=number,
            options=options,
            scripted_callees=[name for name in lab.file.services if name in scripted],
            credentials=credentials.find((*self._sources.values(), *filter(None, [overlay]))),
        )

    def schedule(self, node: Node) -> list[Fault]:
        schedule: list[Fault] = shapes.read(list[Fault], node, self)
        for position, (fault, written) in enumerate(zip(schedule, node.value, strict=True), 1):
            if problem := fault.objection():
                raise written.error(problem)
            fault.id = fault.id or f"scheduled-{position}"
        return schedule

    @contextmanager
    def following(self, reference: Node, path: Path) -> Iterator[Node]:
        """Read the file that a node refers to."""
        if "\0" in str(path):
            raise reference.error("a path cannot hold a NUL character")
        path = path.resolve()
        if path in self._following:
            circle = " -> ".join(step.name for step in [*self._following[self._following.index(path) :], path])
            raise reference.error(f"the files refer to each other in a circle: {circle}")
        if len(self._following) > MAX_DEPTH:
            raise reference.error(f"files refer to further files deeper than the limit of {MAX_DEPTH}")
        if path not in self._documents:
            try:
                self._documents[path] = document.read(path)
            except PlaybookError:
                raise
            except BadUsage as error:
                beside = (file.name for file in path.parent.glob("*.y*ml"))
                raise reference.error(
                    str(error), "" if path.exists() else suggestion(path.name, beside)
                ) from None
        root = self._documents[path]
        self._spend(root.size, reference)
        self._sources[path] = root
        self._following.append(path)
        yield root
        self._following.pop()

    def tasks(self, node: Node) -> list[Task]:
        if not isinstance(node.value, list):
            raise node.error(
                f"expected a list of tasks, found {shapes.describe(node)}", "Start each task with `- `."
            )
        self._depth += 1
        if self._depth > MAX_DEPTH:
            raise node.error(f"tasks nest deeper than the limit of {MAX_DEPTH}")
        tasks = [self._task(child) for child in node.value]
        self._depth -= 1
        return tasks

    def service(self, node: Node) -> ServiceEntry:
        entries = shapes.mapping(node, "a service, with `command` or `python`")
        for key, child in entries.items():
            shapes.check_key(key, child, Wiring.__struct_fields__ + Launcher.__struct_fields__)
        if "port" in entries and not self.has_containers:
            raise entries["port"].error("the lab chooses the port of a process", "Give it `{{ port }}`.")
        if len(entries.keys() & {"command", "python"}) != 1 and not self.has_containers:
            raise node.error("a service has either `command` or `python`, or a preset to `use`")
        wiring = node.with_value({k: v for k, v in entries.items() if k in Wiring.__struct_fields__})
        launcher = node.with_value({k: v for k, v in entries.items() if k not in wiring.value})
        return ServiceEntry(shapes.read(Wiring, wiring, self), Templated(Launcher, launcher, self))

    def _replay(self, node: Node, options: Options) -> Play:
        entry: ReplayEntry = shapes.read(ReplayEntry, node, self)
        original, written = entry.replay, node.value["replay"]
        options = replay.options_of(original, written, options)
        reference = written.value["playbook"]
        with self.following(reference, replay.locate(reference, original)) as root:
            number = replay.number_of(original, written, _plays_in(root))
            play = self.play(root.value[number - 1], options, number)
        return replace(
            play.under([*(play.entry.faults if original.with_its_faults else ()), *entry.faults]),
            name=entry.name or play.name,
            where=node.where,
            retry_wait=entry.retry_wait,
            in_turn=entry.in_turn,
        )

    def _task(self, node: Node) -> Task:
        entries = shapes.mapping(node, "a task")
        for key, child in entries.items():
            shapes.check_key(key, child, _TASK_KEYS)
        verbs = [key for key in entries if key in MODULES or key in _GROUPS]
        if not verbs:
            raise node.error("this task does nothing", f"Give it one of: {', '.join([*MODULES, *_GROUPS])}.")
        if verbs[1:]:
            raise entries[verbs[1]].error(
                f"a task does one thing, and this has `{verbs[0]}` too", "Is a `- ` missing?"
            )
        if "always" in entries and verbs != ["block"]:
            raise entries["always"].error("`always` goes with `block`")
        keywords = shapes.read(
            Keywords, node.with_value({k: v for k, v in entries.items() if k in _KEYWORDS}), self
        )
        self._define(keywords.vars)
        if keywords.loop:
            self._define({keywords.loop_control.loop_var: entries["loop"]})
        if keywords.register:
            self._define({keywords.register: entries["register"]})
        body = self._step(verbs[0], entries) if verbs[0] in MODULES else self._group(verbs[0], entries)
        return Task(node.where, keywords, body)

    def _step(self, verb: str, entries: dict[str, Node]) -> Step:
        module, expect = MODULES[verb], entries.get("expect")
        if expect and not module.result:
            raise expect.error(f"`{verb}` gives nothing to expect")
        if "delay" in entries and not entries.keys() & {"until", "retries"}:
            raise entries["delay"].error(
                "`delay` is the pause between tries, and goes with `until` or `retries`"
            )
        if "retries" in entries and not (expect or verb == "assert" or "until" in entries):
            raise entries["retries"].error("nothing says when to try again", "Add `until` or `expect`.")
        before = len(self.templates)
        arguments, templates = module.read(entries[verb], self), self.templates[before:]
        if verb == "set_fact":
            self._define(arguments)
        if isinstance(entries[verb].value, dict) and (named := entries[verb].value.get(module.service_key)):
            self.services_named.append(named)
            if verb == "http" or (verb == "sql" and "db" not in entries[verb].value):
                self.addressed.add(named.text)
        return Step(module, arguments, templates, Expectation(expect, module.result, self) if expect else None)

    def _group(self, verb: str, entries: dict[str, Node]) -> Group:
        for key in entries.keys() & {"expect", "register", "until", "retries", "delay", "no_log", "observed"}:
            raise entries[key].error(f"`{key}` belongs on a single task, not on `{verb}`")
        node = entries[verb]
        if verb == "import_tasks":
            return Group(self._imported(node))
        always = self.tasks(entries["always"]) if "always" in entries else []
        return Group(self.tasks(node), always, together=verb == "parallel")

    def _imported(self, reference: Node) -> list[Task]:
        """A file is read into tasks once, but each import of it counts towards the limit on nodes."""
        path = _find_tasks(reference, shapes.read(str, reference, self))
        if (path, self._depth) in self._imports:
            tasks, nodes = self._imports[path, self._depth]
            self._spend(nodes, reference)
            return tasks
        before = self._budget[0]
        with self.following(reference, path) as imported:
            tasks = self.tasks(imported)
        self._imports[path, self._depth] = tasks, before - self._budget[0]
        return tasks

    def _spend(self, nodes: int, reference: Node) -> None:
        self._budget[0] -= nodes
        if self._budget[0] < 0:
            raise reference.error(f"with its imports, the playbook is over the limit of {MAX_NODES:,} nodes")

    def _define(self, names: Mapping[str, Any]) -> None:
        for name, value in names.items():
            if name in BUILT_IN:
                node = value if isinstance(value, Node) else value.node
                raise node.error(f"`{name}` is built in; choose another name")
            self.defined.add(name)

    def _check_extra_vars(self, names: Collection[str]) -> None:
        """One may be meant for another playbook. But a near miss would quietly leave the default in force."""
        used = {name for template in self.templates for name in template.names}
        for name in names:
            if name in BUILT_IN:
                raise BadUsage(f"`{name}` is built in, so -e cannot set it")
            if name not in used and name not in self.defined:
                from difflib import get_close_matches

                if close := get_close_matches(name, used - BUILT_IN - {*names}, n=1, cutoff=0.85):
                    raise BadUsage(f"-e sets `{name}`, which the play never uses. {suggestion(name, close)}")

    def _check_names(self, known: set[str], lab: Lab, secrets: Collection[str]) -> None:
        members = {"secrets": [*lab.file.secrets, *secrets], "services": [*lab.file.services]}
        for template in self.templates:
            for name in template.names - known:
                if not re.search(rf"\b{name}\s*(is\s+(not\s+)?(un)?defined|\|\s*d(efault)?\b)", template.text):
                    raise PlaybookError(template.where, f"`{name}` is not defined", suggestion(name, known))
            for kind, name in _MEMBER.findall(template.text) if template.names & members.keys() else ():
                if name not in members[kind]:
                    hint = suggestion(name, members[kind])
                    hint += f" `--secret {name}` takes one from the environment." * (kind == "secrets")
                    raise PlaybookError(template.where, f"the lab has no `{kind}.{name}`", hint)
        for node in self.services_named:
            if node.text not in lab.file.services and "{" not in node.text:
                raise node.error(
                    f"the lab has no service `{node.text}`", suggestion(node.text, lab.file.services)
                )
