"""JSON Schema for editors, generated from the types that the loader reads."""

import ast
import inspect
from functools import cache
from itertools import pairwise
from types import NoneType
from typing import Any

import msgspec

from cyberlab.model.faults import Fault
from cyberlab.playbook import language
from cyberlab.playbook.document import Node
from cyberlab.playbook.modules import MODULES
from cyberlab.playbook.shapes import (
    Anything,
    Conditions,
    Deferred,
    ListOf,
    MappingOf,
    OneOf,
    Option,
    Record,
    Scalar,
    SelfReading,
    Shape,
    shape_of,
)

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
    language.Tasks: _TASKS,
    language.Goal: {"anyOf": [_TASKS, _CONDITIONS]},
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
    play = _struct(language.PlayEntry, False)
    play["properties"]["lab"] |= _LAB_REFERENCE
    replay = _struct(language.ReplayEntry, False)
    lab = _struct(
        language.LabFile, False, required=False
    )  # a layer may leave anything to the lab that it extends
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
    """Return the string that follows each field in the class's source."""
    (definition,) = ast.parse(inspect.getsource(kind)).body
    assert isinstance(definition, ast.ClassDef)
    docs = {} if kind.__base__ in (None, msgspec.Struct) else dict(field_docs(kind.__base__))
    for pair in pairwise(definition.body):
        match pair:
            case ast.AnnAssign(target=ast.Name(id=name)), ast.Expr(value=ast.Constant(value=str(text))):
                docs[name] = " ".join(text.split())
    return docs


def _task() -> Schema:
    task = _struct(language.Keywords, False)
    verbs = {name: _schema(shape_of(module.arguments)) for name, module in MODULES.items()}
    verbs["command"] = {"anyOf": [verbs["command"], _schema(shape_of(list[str], templated=True))]}
    verbs |= {"block": _TASKS, "parallel": _TASKS, "import_tasks": {"type": "string"}}
    results: Schema = {name: {} for module in MODULES.values() for name in module.result}
    expect = {"type": "object", "properties": results | {"that": _CONDITIONS}}
    task["properties"] |= verbs | {"always": _TASKS, "expect": expect | {"additionalProperties": False}}
    return task | {"oneOf": [{"required": [verb]} for verb in verbs]}


def _schema(shape: Shape | Option) -> Schema:
    match shape:
        case Anything():
            return {}
        case Deferred():
            return _schema(shape.inner)
        case OneOf():
            options = [*map(_schema, shape.options)] + [_TEMPLATE] * shape.templated
            return options[0] if len(options) == 1 else {"anyOf": options}
        case Scalar():
            return (
                {"enum": list(shape.choices)}
                if shape.choices
                else _SCALARS[shape.kind] | _limits(shape.constraints)
            )
        case ListOf():
            return {"type": "array", "items": _schema(shape.item)} | _limits(shape.constraints)
        case MappingOf():
            return {"type": ["object", "null"], "additionalProperties": _schema(shape.value)}
        case Record():
            return _struct(shape.kind, shape.templated)
        case SelfReading():
            return _self_reading(shape.kind)


def _self_reading(kind: type) -> Schema:
    if kind is language.ServiceEntry:
        entry = _struct(language.Wiring, False) | {"type": ["object", "null"]}
        entry["properties"] |= _struct(language.Launcher, True)["properties"]
        return entry
    return _schema(shape_of(list[Fault])) if kind is language.Schedule else _SELF_READING[kind]


def _struct(kind: type, templated: bool, *, required: bool = True) -> Schema:
    record, docs = Record(kind, templated), field_docs(kind)
    return {
        "type": "object",
        "properties": {
            name: _schema(shape) | ({"description": docs[name]} if name in docs else {})
            for name, (_, shape) in record.fields.items()
        },
        "required": record.required if required else [],
        "additionalProperties": False,
    }


def _limits(constraints: msgspec.Meta) -> Schema:
    limits = ((word, getattr(constraints, name)) for name, word in _CONSTRAINTS.items())
    return {word: limit for word, limit in limits if limit is not None}
