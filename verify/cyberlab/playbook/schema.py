"""JSON Schema for editors, generated from the types that the loader reads."""

import ast
import inspect
from functools import cache
from itertools import pairwise
from types import NoneType
from typing import Any, Literal, get_args, get_origin

import msgspec

from cyberlab.lab.messages import Fault
from cyberlab.modules import MODULES
from cyberlab.playbook import model
from cyberlab.playbook.document import Node
from cyberlab.playbook.shapes import Conditions, Templated, alternatives, unannotated

Schema = dict[str, Any]

_TEMPLATE = {"type": "string", "pattern": r"\{\{|\{%"}
_TASKS = {"$ref": "#/definitions/tasks"}
_LAB = {"$ref": "#/definitions/lab"}
_LAB_REFERENCE = {"anyOf": [{"type": "string"}, _LAB]}
_CONDITION = {"type": ["string", "boolean"]}
_CONDITIONS = {"anyOf": [_CONDITION, {"type": "array", "minItems": 1, "items": _CONDITION}]}
_SELF_READING: dict[Any, Schema] = {
    Node: {},
    Conditions: _CONDITIONS,
    model.Tasks: _TASKS,
    model.Goal: {"anyOf": [_TASKS, _CONDITIONS]},
}
_SCALARS: dict[Any, Schema] = {
    str: {"type": ["string", "number", "boolean"]},  # where text is wanted, a number is the text that was typed
    int: {"type": "integer"},
    float: {"type": "number"},
    bool: {"type": "boolean"},
    NoneType: {"type": "null"},
}
_CONSTRAINTS = {"ge": "minimum", "gt": "exclusiveMinimum", "le": "maximum", "min_length": "minItems"}


def of(kind: str) -> Schema:
    play = _struct(model.PlayEntry, False)
    play["properties"]["lab"] |= _LAB_REFERENCE
    replay = _struct(model.ReplayEntry, False)
    lab = _struct(model.LabFile, False, required=False)  # a layer may leave anything to the lab that it extends
    lab["properties"]["extends"] = {"anyOf": [_LAB_REFERENCE, {"type": "array", "items": _LAB_REFERENCE}]}
    roots = {
        "playbook": {"type": "array", "minItems": 1, "items": {"anyOf": [play, replay]}},
        "lab": _LAB,
        "tasks": _TASKS,
    }
    return {
        "$schema": "http://json-schema.org/draft-07/schema#",
        "title": f"cyberlab {kind}",
        "allOf": [roots[kind]],
        "definitions": {"lab": lab, "tasks": {"type": ["array", "null"], "items": _task()}},
    }


@cache
def field_docs(kind: type) -> dict[str, str]:
    """The string that follows each field in the class's source."""
    (definition,) = ast.parse(inspect.getsource(kind)).body
    assert isinstance(definition, ast.ClassDef)
    docs = {} if kind.__base__ in (None, msgspec.Struct) else dict(field_docs(kind.__base__))
    for pair in pairwise(definition.body):
        match pair:
            case ast.AnnAssign(target=ast.Name(id=name)), ast.Expr(value=ast.Constant(value=str(text))):
                docs[name] = " ".join(text.split())
    return docs


def _task() -> Schema:
    task = _struct(model.Keywords, False)
    verbs = {name: _schema(module.arguments, False) for name, module in MODULES.items()}
    verbs["command"] = {"anyOf": [verbs["command"], _schema(list[str], True)]}
    verbs |= {"block": _TASKS, "parallel": _TASKS, "import_tasks": {"type": "string"}}
    results: Schema = {name: {} for module in MODULES.values() for name in module.result}
    expect = {"type": "object", "properties": results | {"that": _CONDITIONS}}
    task["properties"] |= verbs | {"always": _TASKS, "expect": expect | {"additionalProperties": False}}
    return task | {"oneOf": [{"required": [verb]} for verb in verbs]}


def _schema(kind: Any, templated: bool) -> Schema:
    if kind is Any:
        return {}
    options = [_option(option, templated) for option in alternatives(kind)] + [_TEMPLATE] * templated
    return options[0] if len(options) == 1 else {"anyOf": options}


def _option(annotated: Any, templated: bool) -> Schema:
    kind = unannotated(annotated)
    origin, arguments = get_origin(kind), get_args(kind)
    if origin is Templated:
        return _schema(arguments[0], True)
    if origin is Literal:
        return {"enum": list(arguments)}
    if origin is dict:
        return {"type": ["object", "null"], "additionalProperties": _schema(arguments[1], templated)}
    if origin is list:
        return {"type": "array", "items": _schema(arguments[0], templated)} | _constraints(annotated)
    if kind in _SCALARS:
        return _SCALARS[kind] | _constraints(annotated)
    if kind is model.ServiceEntry:
        entry = _struct(model.Wiring, False) | {"type": ["object", "null"]}
        entry["properties"] |= _struct(model.Launcher, True)["properties"]
        return entry
    if kind is model.Schedule:
        return _schema(list[Fault], False)
    return _SELF_READING[kind] if kind in _SELF_READING else _struct(kind, templated)


def _struct(kind: Any, templated: bool, *, required: bool = True) -> Schema:
    fields, docs = msgspec.structs.fields(kind), field_docs(kind)
    return {
        "type": "object",
        "properties": {
            field.encode_name: _schema(field.type, templated)
            | ({"description": docs[field.name]} if field.name in docs else {})
            for field in fields
        },
        "required": [field.encode_name for field in fields if field.required and required],
        "additionalProperties": False,
    }


def _constraints(kind: Any) -> Schema:
    metas = [meta for meta in get_args(kind) if isinstance(meta, msgspec.Meta)]
    limits = ((word, getattr(meta, name)) for meta in metas for name, word in _CONSTRAINTS.items())
    return {word: limit for word, limit in limits if limit is not None}
