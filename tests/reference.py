"""Writes docs/reference.md from the types that the loader reads: `python -m tests.reference`."""

from types import NoneType

import jinja2
import msgspec

from cyberlab.model import faults, match
from cyberlab.playbook import language, modules
from cyberlab.playbook.document import Node
from cyberlab.playbook.modules import MODULES
from cyberlab.playbook.sandbox import ENVIRONMENT
from cyberlab.playbook.schema import field_docs
from cyberlab.playbook.shapes import (
    Anything,
    Conditions,
    Deferred,
    ListOf,
    MappingOf,
    OneOf,
    Record,
    Scalar,
    shape_of,
)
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
| `import_tasks` | text | | Instead of a module: a file of tasks, or bundled ones such as `rollback/alert` |
"""
LAB_KEYS = "| `extends` | lab or list | | Labs that this one is laid over |\n"

SECTIONS = {
    "Play": [language.PlayEntry],
    "Settle": [language.Settle],
    "Exploration": [language.Exploration],
    "Replay": [language.ReplayEntry],
    "Original": [language.Original],
    "Task": [language.Keywords],
    "Loop control": [language.LoopControl],
    "Match": [match.Match],
    "Traffic": [match.Traffic],
    "Overtaking": [faults.Overtaking],
    "Rival": [faults.Rival],
    "Lab file": [language.LabFile],
    "Service entry": [language.Wiring, language.Launcher],
    "Evidence entry": [language.EvidenceEntry],
    "Handout": [language.Handout],
}
WORDS = {
    **{kinds[0]: f"[{title.lower()}](#{title.lower().replace(' ', '-')})" for title, kinds in SECTIONS.items()},
    str: "text",
    int: "whole number",
    float: "number",
    bool: "true or false",
    Node: "see meaning",
    Conditions: "conditions",
    language.Tasks: "[tasks](#task)",
    language.Goal: "conditions or [tasks](#task)",
    language.Schedule: "list of [faults](#fault)",
    language.ServiceEntry: "[service entry](#service-entry)",
    modules.Http: "as [http](#http)",
}


def worded(shape):
    match shape:
        case Anything():
            return "any"
        case Deferred():
            return worded(shape.inner)
        case OneOf():
            return " or ".join(
                worded(each) for each in shape.options if getattr(each, "kind", 0) is not NoneType
            )
        case ListOf():
            return f"list of {worded(shape.item)}"
        case MappingOf():
            return f"mapping to {worded(shape.value)}"
        case Scalar() if shape.choices == tuple(faults.FAULTS):
            return "[fault](#faults)"
        case Scalar() if shape.choices:
            return ", ".join(f"`{word}`" for word in shape.choices)
    return WORDS[shape.kind]


def table(*kinds):
    rows = ["| Key | Type | Default | Meaning |\n|---|---|---|---|\n"]
    for kind in kinds:
        for field, shape in Record(kind, False).fields.values():
            has_default = field.default not in (None, msgspec.UNSET, msgspec.NODEFAULT, "")
            default = f"`{msgspec.json.encode(field.default).decode().strip(chr(34))}`" if has_default else ""
            meaning = field_docs(kind)[field.name].removesuffix(".").replace("|", "\\|")
            default = "required" if field.required else default
            rows.append(f"| `{field.name}` | {worded(shape)} | {default} | {meaning} |\n")
    return "".join(rows)


def module_section(module):
    shape = shape_of(module.arguments)
    options = (shape.inner if isinstance(shape, Deferred) else shape).options
    parts = [f"### {module.name}\n", f"{module.meaning}\n"]
    parts += [table(option.kind) for option in options if isinstance(option, Record)]
    if module.result:
        parts.append(f"Its result has {', '.join(f'`{name}`' for name in module.result)}.\n")
    return "\n".join(parts)


def fault_section():
    rows = ["| `do` | What happens | Settings | `explore` tries it |\n|---|---|---|---|\n"]
    for kind in faults.FAULTS.values():
        tried = "; ".join(label or "as it is" for label in kind.variants) or "no"
        settings = ", ".join(f"`{name}`" for name in kind.settings)
        rows.append(f"| `{kind.name}` | {kind.meaning.removesuffix('.')} | {settings} | {tried} |\n")
    return "## Faults\n\n" + "".join(rows)


def page():
    parts = [OPENING]
    for title, kinds in SECTIONS.items():
        parts += [f"## {title}\n", table(*kinds) + {"Task": TASK_KEYS, "Lab file": LAB_KEYS}.get(title, "")]
        if title == "Loop control":
            parts += ["## Modules\n", *map(module_section, MODULES.values()), fault_section()]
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
