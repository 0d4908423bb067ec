"""The one reading of the language's types, which validation, the schema and the reference all use.

The types are msgspec's. `shape_of` turns one into a tree of shapes, each of which reads a node, so that a
mistake is reported with its line before anything runs. Inside a `Templated`, any value may be a template
instead, and is checked once it has been filled in. A class with a `from_node` method reads its node by itself.
"""

import re
from collections.abc import Collection
from dataclasses import dataclass
from functools import cache, cached_property
from types import NoneType, UnionType
from typing import Annotated, Any, Generic, Literal, Protocol, TypeVar, Union, get_args, get_origin

import msgspec

from cyberlab.model.errors import suggestion
from cyberlab.playbook.document import Node
from cyberlab.playbook.habits import instead_of
from cyberlab.playbook.source import clipped
from cyberlab.playbook.template import Condition, EvaluationError, Scope, Template, is_template, render
from cyberlab.playbook.values import Unmet, as_text

T = TypeVar("T")

_HOW_TO_WRITE: dict[type, str] = {
    dict: "A mapping is written as indented `key: value` lines, or as {key: value, ...}.",
    list: "A list is written as `- item` lines, or as [a, b].",
}
_WORDS = {str: "text", int: "a whole number", float: "a number", bool: "true or false"}


class Context(Protocol):
    """What is being loaded. It learns of every template, and later checks the names that they use."""

    templates: list[Template]


def read(kind: Any, node: Node, context: Context) -> Any:
    return shape_of(kind).read(node, context)


class Templated(Generic[T]):
    """A value of type `T` that is not known until its templates are filled in."""

    __slots__ = ("_kind", "node", "raw", "templates")

    def __init__(self, kind: Any, node: Node, context: Context) -> None:
        self._kind = kind
        self.node = node
        before = len(context.templates)
        self.raw = shape_of(kind, templated=True).read(node, context)
        self.templates = context.templates[before:]

    @property
    def names(self) -> set[str]:
        """The variables that it uses."""
        return {name for template in self.templates for name in template.names}

    def render(self, scope: Scope) -> T:
        value: T = render(self.raw, scope) if self.templates else self.raw
        if self._kind is Any or not (self.templates or isinstance(self._kind, msgspec.StructMeta)):
            return value
        try:
            value = msgspec.convert(value, self._kind, strict=False)
        except msgspec.ValidationError as error:
            raise EvaluationError(self.node.where, Unmet(f"with its templates filled in: {error}")) from None
        return value


class Conditions(list[Condition]):
    """One condition, or a list of them that must all hold."""

    @classmethod
    def from_node(cls, node: Node, context: Context) -> "Conditions":
        conditions = cls()
        for item in node.value if isinstance(node.value, list) else [node]:
            if item.height or item.value is None:
                hint = "An expression with `: ` in it needs quotes." if isinstance(item.value, dict) else ""
                raise item.error(f"expected a condition, found {describe(item)}", hint)
            conditions.append(Condition(as_text(item.value), item.where))
        if not conditions:
            raise node.error("expected at least one condition")
        context.templates += conditions
        return conditions

    def fields_of(self, *names: str | None) -> set[object]:
        """Return the keys that they read directly from those variables, such as `rc` in `response.rc == 0`."""
        return {key for condition in self for name, key in condition.fields if name in names}

    def hold(self, scope: Scope) -> bool:
        return all(condition.holds(scope) for condition in self)


@dataclass(frozen=True)
class Anything:
    templated: bool

    @cached_property
    def _mapping(self) -> "MappingOf":
        return MappingOf(shape_of(str, templated=self.templated), self)

    def read(self, node: Node, context: Context) -> Any:
        value = node.value
        if type(value) is dict:
            return self._mapping.read(node, context)
        if type(value) is list:
            return [self.read(child, context) for child in value]
        if self.templated and type(value) is str and is_template(value):
            context.templates.append(Template(value, node.where))
            return context.templates[-1]
        return value


@dataclass(frozen=True)
class SelfReading:
    kind: Any

    def read(self, node: Node, context: Context) -> Any:
        return node if self.kind is Node else self.kind.from_node(node, context)


@dataclass(frozen=True)
class Deferred:
    """A `Templated` value."""

    kind: Any

    @property
    def inner(self) -> "Shape":
        return shape_of(self.kind, templated=True)

    def read(self, node: Node, context: Context) -> Any:
        return Templated(self.kind, node, context)


@dataclass(frozen=True)
class Scalar:
    kind: type
    constraints: msgspec.Meta
    choices: tuple[object, ...] = ()

    @property
    def wording(self) -> str:
        if self.choices:
            return f"one of {', '.join(map(str, self.choices))}" if self.choices[1:] else f"`{self.choices[0]}`"
        return _WORDS[self.kind]


@dataclass(frozen=True)
class ListOf:
    item: "Shape"
    constraints: msgspec.Meta
    wording = "a list"

    def read(self, node: Node, context: Context) -> list[Any]:
        if self.constraints.min_length and not node.value:
            raise node.error("expected at least one item")
        return [self.item.read(child, context) for child in node.value]


@dataclass(frozen=True)
class MappingOf:
    key: "Shape"
    value: "Shape"
    wording = "a mapping"

    def read(self, node: Node, context: Context) -> dict[Any, Any]:
        return {
            self.key.read(Node(name, name, child.source, child.line), context): self.value.read(child, context)
            for name, child in node.value.items()
        }


@dataclass(frozen=True)
class Record:
    """A struct. With templates in it, it is read as a dict and built once they are filled in."""

    kind: Any
    templated: bool
    wording = "a mapping"

    @cached_property
    def fields(self) -> dict[str, tuple[msgspec.structs.FieldInfo, "Shape"]]:
        fields = msgspec.structs.fields(self.kind)
        return {field.name: (field, shape_of(field.type, templated=self.templated)) for field in fields}

    @cached_property
    def required(self) -> list[str]:
        return [name for name, (field, _) in self.fields.items() if field.required]

    def read(self, node: Node, context: Context) -> Any:
        values, fields = {}, self.fields
        for name, child in node.value.items():
            check_key(name, child, fields)
            field, shape = fields[name]
            if child.value is not None or not isinstance(field.default_factory, type):
                values[name] = shape.read(child, context)  # but an empty `vars:` or `tasks:` is left out
        for name in self.required:
            if name not in values:
                raise node.error(f"`{name}` is missing")
        return values if self.templated else self.kind(**values)


Option = Scalar | ListOf | MappingOf | Record


class OneOf:
    """Chooses among the alternatives of a type by what the node is: a mapping, a list or a scalar."""

    def __init__(self, kind: Any, options: list[Option], *, templated: bool) -> None:
        self.options = options
        self.templated = templated
        self._kind = kind
        self._scalars = [option for option in options if isinstance(option, Scalar)]
        self._containers = {
            list if isinstance(option, ListOf) else dict: option
            for option in options
            if not isinstance(option, Scalar)
        }
        self._unconstrained = {each.kind for each in self._scalars if each == Scalar(each.kind, msgspec.Meta())}
        self._wants_text = any(each.kind is str and not each.choices for each in self._scalars)

    def read(self, node: Node, context: Context) -> Any:
        """Where text is wanted, `1.10` and `no` are the text that was typed, and so is a template's number."""
        value = node.value
        if node.height:
            if container := self._containers.get(type(value)):
                return container.read(node, context)
            raise self._mismatch(node, "")
        if self.templated and type(value) is str and is_template(value):
            context.templates.append(Template(value, node.where, self._to_text if self._wants_text else None))
            return context.templates[-1]
        if self._wants_text and value is not None:
            value = node.text
        try:
            return (
                value
                if type(value) in self._unconstrained
                else msgspec.convert(value, self._kind, strict=False)
            )
        except msgspec.ValidationError:
            raise self._mismatch(node, value) from None

    def _to_text(self, value: Any) -> Any:
        stays = (
            NoneType in self._unconstrained
            if value is None
            else self._containers and isinstance(value, dict | list)
        )
        return value if stays else as_text(value)

    def _mismatch(self, node: Node, value: object) -> Exception:
        named = (each for each in self.options if not (isinstance(each, Scalar) and each.kind is NoneType))
        expected, found = " or ".join(dict.fromkeys(each.wording for each in named)), f"found {describe(node)}"
        if node.height:
            return node.error(f"expected {expected}, {found}")
        for scalar in self._scalars:
            if broken := _broken_constraint(scalar, value):
                return node.error(f"expected {broken}, {found}")
        choices = [str(choice) for scalar in self._scalars for choice in scalar.choices]
        hint = (
            suggestion(node.text, choices)
            if choices
            else "".join(map(_HOW_TO_WRITE.__getitem__, self._containers))
        )
        return node.error(f"expected {expected}, {found}", hint)


Shape = Anything | SelfReading | Deferred | OneOf


@cache
def shape_of(kind: Any, *, templated: bool = False) -> Shape:
    if kind in (Any, object):
        return Anything(templated)
    alternatives = get_args(kind) if get_origin(kind) in (Union, UnionType) else [kind]
    if get_origin(first := alternatives[0]) is Templated:
        return Deferred(get_args(first)[0])
    if first is Node or hasattr(first, "from_node"):
        return SelfReading(first)
    options = [_option(each, templated) for each in alternatives if each is not msgspec.UnsetType]
    return OneOf(kind, options, templated=templated)


def _option(kind: Any, templated: bool) -> Option:
    kind, constraints = get_args(kind) if get_origin(kind) is Annotated else (kind, msgspec.Meta())
    origin, arguments = get_origin(kind), get_args(kind)
    if origin is Literal:
        return Scalar(type(arguments[0]), constraints, arguments)
    if origin is list:
        return ListOf(shape_of(arguments[0], templated=templated), constraints)
    if origin is dict:
        return MappingOf(*(shape_of(each, templated=templated) for each in arguments))
    return Record(kind, templated) if isinstance(kind, msgspec.StructMeta) else Scalar(kind, constraints)


def _broken_constraint(scalar: Scalar, value: Any) -> str | None:
    """A pattern's `description` says it in words."""
    limits = scalar.constraints
    if limits.pattern and isinstance(value, str) and not re.search(limits.pattern, value):
        return limits.description or f"text that matches {limits.pattern}"
    if type(value) in (int, float) and scalar.kind in (int, float):
        for sign, limit, holds in (
            (">=", limits.ge, limits.ge is None or value >= limits.ge),
            (">", limits.gt, limits.gt is None or value > limits.gt),
            ("<=", limits.le, limits.le is None or value <= limits.le),
        ):
            if not holds:
                return f"{scalar.wording} {sign} {limit}"
    return None


def describe(node: Node) -> str:
    if node.height:
        return "a mapping" if isinstance(node.value, dict) else "a list"
    return "nothing" if node.value is None else f"`{clipped(node.text, 60)}`"


def mapping(node: Node, what: str = "a mapping") -> dict[str, Node]:
    if not isinstance(node.value, dict):
        raise node.error(f"expected {what}, found {describe(node)}", _HOW_TO_WRITE[dict])
    return node.value


def check_key(key: str, node: Node, valid: Collection[str]) -> None:
    if key not in valid:
        short = key.removeprefix("ansible.builtin.")
        hint = f"Write just `{short}`." if short in valid else instead_of(key) or suggestion(key, valid)
        raise node.error(f"unknown key `{key}`", hint)
