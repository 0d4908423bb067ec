"""Writes docs/reference.md from the types that the loader reads: `python -m tests.reference`."""

import sys
from types import NoneType
from typing import Any, Literal, get_args, get_origin

import jinja2
import msgspec

from cyberlab.lab import messages
from cyberlab.modules import MODULES
from cyberlab.playbook import model
from cyberlab.playbook.document import Node
from cyberlab.playbook.jinja import ENVIRONMENT
from cyberlab.playbook.schema import field_docs
from cyberlab.playbook.shapes import Conditions, Templated, alternatives, unannotated
from tests.support import ROOT

PAGE = ROOT / "docs/reference.md"

OPENING = """\
# Playbook reference

Every key of playbooks and lab files; [Writing playbooks](playbooks.md) explains them.
`python -m tests.reference` generates this page from the types that the loader reads.
"""
TASK_KEYS = """\
| `expect` | mapping | | Makes the task a check: fields of its result, and conditions under `that` |
| `block`, `always` | [tasks](#task) | | Instead of a module: tasks, and those that follow even if they fail |
| `parallel` | [tasks](#task) | | Instead of a module: tasks that start together, as do their loops' items |
| `import_tasks` | text | | Instead of a module: a file of tasks, relative to this one |
"""
LAB_KEYS = "| `extends` | lab or list | | Labs that this one is laid over |\n"

SECTIONS = {
    "Play": [model.PlayEntry],
    "Settle": [model.Settle],
    "Exploration": [model.Exploration],
    "Replay": [model.ReplayEntry],
    "Original": [model.Original],
    "Task": [model.Keywords],
    "Loop control": [model.LoopControl],
    "Match": [messages.Match],
    "Traffic": [messages.Traffic],
    "Moment": [messages.Moment],
    "Lab file": [model.LabFile],
    "Service entry": [model.Wiring, model.Launcher],
    "Evidence entry": [model.EvidenceEntry],
    "Handout": [model.Handout],
}
WORDS = {
    **{kinds[0]: f"[{title.lower()}](#{title.lower().replace(' ', '-')})" for title, kinds in SECTIONS.items()},
    str: "text",
    int: "whole number",
    float: "number",
    bool: "true or false",
    Any: "any",
    Node: "see meaning",
    Conditions: "conditions",
    model.Tasks: "[tasks](#task)",
    model.Goal: "conditions or [tasks](#task)",
    model.Schedule: "list of [faults](#fault)",
    model.ServiceEntry: "[service entry](#service-entry)",
    messages.Http: "as [http](#http)",
    messages.FaultKind: "[fault](playbooks.md#faults)",
}


def worded(kind):
    words = []
    for option in map(unannotated, alternatives(kind)):
        origin, arguments = get_origin(option), get_args(option)
        if option in WORDS:
            words.append(WORDS[option])
        elif origin is Literal:
            words.append(", ".join(f"`{word}`" for word in arguments))
        elif option is not NoneType:
            words.append({Templated: "", list: "list of ", dict: "mapping to "}[origin] + worded(arguments[-1]))
    return " or ".join(words)


def table(*kinds):
    rows = ["| Key | Type | Default | Meaning |\n|---|---|---|---|\n"]
    for kind in kinds:
        for field in msgspec.structs.fields(kind):
            has_default = field.default not in (None, msgspec.UNSET, msgspec.NODEFAULT, "")
            default = f"`{msgspec.json.encode(field.default).decode().strip(chr(34))}`" if has_default else ""
            meaning = field_docs(kind)[field.name].removesuffix(".").replace("|", "\\|")
            default = "required" if field.required else default
            rows.append(f"| `{field.name}` | {worded(field.type)} | {default} | {meaning} |\n")
    return "".join(rows)


def module_section(module):
    summary = sys.modules[type(module).__module__].__doc__.partition(": ")[2]
    kind = get_args(module.arguments)[0] if get_origin(module.arguments) is Templated else module.arguments
    structs = [option for option in alternatives(kind) if isinstance(option, msgspec.StructMeta)]
    parts = [f"### {module.name}\n", f"{summary[0].upper()}{summary[1:]}\n", *map(table, structs)]
    if module.result:
        parts.append(f"Its result has {', '.join(f'`{name}`' for name in module.result)}.\n")
    return "\n".join(parts)


def page():
    parts = [OPENING]
    for title, kinds in SECTIONS.items():
        parts += [f"## {title}\n", table(*kinds) + {"Task": TASK_KEYS, "Lab file": LAB_KEYS}.get(title, "")]
        if title == "Loop control":
            parts += ["## Modules\n", *map(module_section, MODULES.values())]
    stock = jinja2.Environment()
    filters, tests = (
        ", ".join(f"`{name}`" for name in sorted(ours.keys() - theirs.keys()))
        for ours, theirs in ((ENVIRONMENT.filters, stock.filters), (ENVIRONMENT.tests, stock.tests))
    )
    parts.append(
        f"## Filters and tests\n\nBeside Jinja's own, there are the filters {filters}, and the tests {tests}.\n"
        "`digest` is the SHA-256 of a value's canonical JSON. Filters such as `map` and `select` give lists.\n"
    )
    return "\n".join(parts)


if __name__ == "__main__":
    PAGE.write_text(page())
