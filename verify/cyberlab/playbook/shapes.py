"""Checks nodes against types, so that a mistake is reported with its line before anything runs.

The types are msgspec's. Inside a `Templated`, any value may be a template instead, and is checked once it has
been filled in. A class with a `from_node` method reads its node by itself.
"""

import re
from collections.abc import Callable, Collection
from functools import cache
from types import NoneType, UnionType
from typing import Annotated, Any, Generic, Literal, Protocol, TypeVar, Union, get_args, get_origin

import msgspec

from cyberlab.errors import suggestion
from cyberlab.playbook.document import Node
from cyberlab.playbook.habits import instead_of
from cyberlab.playbook.template import Condition, EvaluationError, Scope, Template, is_template, render
from cyberlab.playbook.values import Unmet, as_text

T = TypeVar("T")

_HOW_TO_WRITE: dict[type, str] = {
    dict: "A mapping is written as indented `key: value` lines, or as {key: value, ...}.",
    list: "A list is written as `- item` lines, or as [a, b].",
}


class Context(Protocol):
    """What is being loaded. It learns of every template, and later checks the names that they use."""

    templates: list[Template]


Reader = Callable[[Node, Any], Any]


def read(kind: Any, node: Node, context: Context) -> Any:
    return _reader(kind, False)(node, context)


class Templated(Generic[T]):
    """A value of type `T` that is not known until its templates are filled in."""

    __slots__ = ("_kind", "_templates", "node", "raw")

    def __init__(self, kind: Any, node: Node, context: Context) -> None:
        self._kind = kind
        self.node = node
        before = len(context.templates)
        self.raw = _reader(kind, True)(node, context)
        self._templates = context.templates[before:]

    @property
    def names(self) -> set[str]:
        """The variables that it uses."""
        return {name for template in self._templates for name in template.names}

    def render(self, scope: Scope) -> T:
        value: T = render(self.raw, scope)
        if self._kind is Any:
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
            conditions.append(
                Condition(item.value if isinstance(item.value, str) else as_text(item.value), item.where)
            )
        if not conditions:
            raise node.error("expected at least one condition")
        context.templates += conditions
        return conditions

    @property
    def words(self) -> set[str]:
        return {word for condition in self for word in re.findall(r"\w+", condition.text)}

    def hold(self, scope: Scope) -> bool:
        return all(condition.holds(scope) for condition in self)


def describe(node: Node) -> str:
    if node.height:
        return "a mapping" if isinstance(node.value, dict) else "a list"
    return "nothing" if node.value is None else f"`{node.text[:60]}`"


def mapping(node: Node, what: str = "a mapping") -> dict[str, Node]:
    if not isinstance(node.value, dict):
        raise node.error(f"expected {what}, found {describe(node)}", _HOW_TO_WRITE[dict])
    return node.value


def check_key(key: str, node: Node, valid: Collection[str]) -> None:
    if key not in valid:
        short = key.removeprefix("ansible.builtin.")
        hint = f"Write just `{short}`." if short in valid else instead_of(key) or suggestion(key, valid)
        raise node.error(f"unknown key `{key}`", hint)


@cache
def _reader(kind: Any, templated: bool) -> Reader:
    """Choose among the alternatives of a type by what the node is: a mapping, a list or a scalar."""
    if kind is Any:
        return _any if templated else _untouched
    if kind in (Node, Node | None):
        return lambda node, _: node
    options = alternatives(kind)
    bare = unannotated(options[0])
    if get_origin(bare) is Templated:
        return lambda node, context: Templated(get_args(bare)[0], node, context)
    if hasattr(bare, "from_node"):
        from_node: Reader = bare.from_node
        return from_node
    by_shape = {shape_of(option): option for option in options}
    readers = {
        shape: _CONTAINERS[shape](by_shape[shape], templated) for shape in (dict, list) if shape in by_shape
    }
    scalar = _scalar_reader(kind, options, templated)
    expected = " or ".join(dict.fromkeys(_wording(option) for option in options if option is not NoneType))

    def choose(node: Node, context: Context) -> Any:
        if node.height and type(node.value) in readers:
            return readers[type(node.value)](node, context)
        try:
            if not node.height:
                return scalar(node, context)
        except msgspec.ValidationError as error:
            if limit := re.search(r" [<>]=? .*", str(error)):
                raise node.error(f"expected {expected}{limit[0]}, found {describe(node)}") from None
            if "matching regex" in str(error):
                raise node.error(f"expected {_spelling(options)}, found {describe(node)}") from None
        words = [str(word) for option in options if get_origin(option) is Literal for word in get_args(option)]
        hint = suggestion(node.text, words) if words else "".join(_HOW_TO_WRITE[shape] for shape in readers)
        raise node.error(f"expected {expected}, found {describe(node)}", "" if node.height else hint)

    return choose


def _scalar_reader(kind: Any, options: list[Any], templated: bool) -> Reader:
    """Where text is wanted, `1.10` and `no` are the text that was typed, and so is a template's number."""
    wants_text = str in map(unannotated, options)
    only_text = wants_text and not any(map(shape_of, options))
    nullable = NoneType in options

    def to_text(value: Any) -> Any:
        stays = (value is None and nullable) or (isinstance(value, dict | list) and not only_text)
        return value if stays else as_text(value)

    def scalar(node: Node, context: Context) -> Any:
        value = node.value
        if templated and type(value) is str and is_template(value):
            context.templates.append(Template(value, node.where, to_text if wants_text else None))
            return context.templates[-1]
        if wants_text and value is not None:
            value = node.text
        return value if type(value) in options else msgspec.convert(value, kind, strict=False)

    return scalar


def _list_reader(kind: Any, templated: bool) -> Reader:
    item_kind = get_args(unannotated(kind))[0]
    needs_one = any(getattr(meta, "min_length", 0) for meta in get_args(kind)[1:])

    def read_list(node: Node, context: Context) -> list[Any]:
        if needs_one and not node.value:
            raise node.error("expected at least one item")
        item = _reader(item_kind, templated)
        return [item(child, context) for child in node.value]

    return read_list


def _mapping_reader(kind: Any, templated: bool) -> Reader:
    if get_origin(unannotated(kind)) is not dict:
        return _struct_reader(kind, templated)
    key_kind, value_kind = get_args(unannotated(kind))

    def read_dict(node: Node, context: Context) -> dict[Any, Any]:
        key, value = _reader(key_kind, templated), _reader(value_kind, templated)
        return {
            key(Node(name, name, child.source, child.line), context): value(child, context)
            for name, child in node.value.items()
        }

    return read_dict


def _struct_reader(kind: Any, templated: bool) -> Reader:
    fields = {field.encode_name: field for field in msgspec.structs.fields(kind)}
    required = [name for name, field in fields.items() if field.required]
    readers: dict[str, Reader] = {}  # filled as they are needed, since a type may hold itself

    def read_struct(node: Node, context: Context) -> Any:
        values = {}
        for name, child in node.value.items():
            if name not in readers:
                check_key(name, child, fields)
                readers[name] = _reader(fields[name].type, templated)
            if (
                child.value is not None
                or fields[name].required
                or not isinstance(fields[name].default_factory, type)
            ):
                values[name] = readers[name](child, context)  # but an empty `vars:` or `tasks:` is left out
        for name in required:
            if name not in values:
                raise node.error(f"`{name}` is missing")
        return values if templated else kind(**{fields[name].name: value for name, value in values.items()})

    return read_struct


_CONTAINERS: dict[type, Callable[[Any, bool], Reader]] = {list: _list_reader, dict: _mapping_reader}


def _any(node: Node, context: Context) -> Any:
    value = node.value
    if type(value) is dict:
        return _reader(dict[str, Any], True)(node, context)
    if type(value) is list:
        return [_any(child, context) for child in value]
    if type(value) is str and is_template(value):
        context.templates.append(Template(value, node.where))
        return context.templates[-1]
    return value


def _untouched(node: Node, context: Context) -> Any:
    if type(node.value) is dict:
        return {key: _untouched(child, context) for key, child in node.value.items()}
    return [_untouched(child, context) for child in node.value] if type(node.value) is list else node.value


def alternatives(kind: Any) -> list[Any]:
    options = get_args(kind) if get_origin(kind) in (Union, UnionType) else [kind]
    return [option for option in options if option is not msgspec.UnsetType]


def unannotated(kind: Any) -> Any:
    return get_args(kind)[0] if get_origin(kind) is Annotated else kind


def shape_of(kind: Any) -> type | None:
    kind = get_origin(unannotated(kind)) or unannotated(kind)
    if kind is dict or (isinstance(kind, type) and issubclass(kind, msgspec.Struct)):
        return dict
    return list if kind is list else None


def _spelling(options: list[Any]) -> str:
    """A pattern's `description` says it in words."""
    meta = next(meta for option in options for meta in get_args(option) if getattr(meta, "pattern", None))
    return meta.description or f"text that matches {meta.pattern}"


def _wording(kind: Any) -> str:
    if get_origin(kind) is Literal:
        return (
            f"one of {', '.join(map(str, get_args(kind)))}" if get_args(kind)[1:] else f"`{get_args(kind)[0]}`"
        )
    words = {dict: "a mapping", list: "a list", str: "text", int: "a whole number", float: "a number"}
    return words.get(shape_of(kind) or unannotated(kind), "true or false")
