"""The sandboxed Jinja behind templates and conditions. It is imported only for what is more than a lookup."""

import base64
import hashlib
import json
import re
import shlex
from collections.abc import Callable, Iterator, Mapping
from functools import cache, cached_property
from typing import Any

import jinja2
from jinja2 import nodes
from jinja2.parser import Parser
from jinja2.sandbox import ImmutableSandboxedEnvironment

from cyberguard import chain
from cyberlab.errors import suggestion
from cyberlab.playbook.values import Absent, Invalid, as_text, missing


class _Environment(ImmutableSandboxedEnvironment):
    def getattr(self, obj: Any, attribute: str) -> Any:
        """A key comes before a method, so `reply.items` is the reply's items."""
        if isinstance(obj, dict) and attribute in obj:
            return obj[attribute]
        return super().getattr(obj, attribute)


class _Undefined(jinja2.StrictUndefined):
    def _fail_with_undefined_error(self, *args: Any, **kwargs: Any) -> Any:
        if self._undefined_hint or self._undefined_name is None:
            raise Absent(self._undefined_message)
        if self._undefined_obj is jinja2.utils.missing:
            raise Invalid(f"`{self._undefined_name}` has no value yet")
        raise missing(self._undefined_obj, self._undefined_name)


# Jinja binds each operator of an undefined value to its own failure, so each is bound again to this one.
for _name in dir(jinja2.StrictUndefined):
    if getattr(jinja2.StrictUndefined, _name) is jinja2.Undefined._fail_with_undefined_error:
        setattr(_Undefined, _name, vars(_Undefined)["_fail_with_undefined_error"])


def plain(value: Any) -> Any:
    """An expression's result as JSON-like data, with nothing lazy or undefined left in it."""
    if value is None or type(value) in (str, int, float, bool):
        return value
    if isinstance(value, jinja2.Undefined):
        value._fail_with_undefined_error()
    if isinstance(value, str):
        return str(value)
    if isinstance(value, Mapping):
        return {as_text(key): plain(item) for key, item in value.items()}
    if hasattr(value, "__iter__"):
        return [plain(item) for item in value]
    raise Invalid(f"this gives a {type(value).__name__}, which is not data; is a call's `()` missing?")


def _as_bool(value: object) -> bool:
    text = as_text(plain(value)).lower()
    if text not in ("true", "yes", "on", "1", "false", "no", "off", "0"):
        raise ValueError(f"{text!r} is neither true nor false")
    return text in ("true", "yes", "on", "1")


def _eager(lazy: Callable[..., Any]) -> Callable[..., Any]:
    """A generator equals no list, which would make `select(...) != []` a check that cannot fail."""

    def eager(*args: Any, **kwargs: Any) -> Any:
        result = lazy(*args, **kwargs)
        return list(result) if isinstance(result, Iterator) else result

    eager.__dict__.update(lazy.__dict__)
    return eager


ENVIRONMENT = _Environment(
    undefined=_Undefined,
    finalize=lambda value: as_text(plain(value)),
    keep_trailing_newline=True,
    optimized=False,
)
ENVIRONMENT.filters.update(
    {
        name: _eager(ENVIRONMENT.filters[name])
        for name in (
            "batch",
            "items",
            "map",
            "reject",
            "rejectattr",
            "reverse",
            "select",
            "selectattr",
            "slice",
            "unique",
        )
    },
    b64decode=lambda text: base64.b64decode(text).decode(),
    b64encode=lambda text: base64.b64encode(text.encode()).decode(),
    bool=_as_bool,
    combine=lambda first, *others: plain(first) | {k: v for other in others for k, v in other.items()},
    digest=lambda value: chain.digest(plain(value)),
    flatten=lambda lists: [item for each in lists for item in (each if isinstance(each, list) else [each])],
    from_json=json.loads,
    omit=lambda mapping, *keys: {key: value for key, value in mapping.items() if key not in keys},
    product=lambda left, right: [[one, other] for one in left for other in right],
    regex_findall=lambda text, pattern: re.findall(pattern, text),
    regex_replace=lambda text, pattern, replacement="": re.sub(pattern, replacement, text),
    quote=shlex.quote,
    sha256=lambda text: hashlib.sha256(text.encode()).hexdigest(),
    to_json=lambda value: json.dumps(plain(value), ensure_ascii=False),
)
ENVIRONMENT.tests.update(
    contains=lambda whole, part: part in whole,
    match=lambda text, pattern: re.match(pattern, text) is not None,
    search=lambda text, pattern: re.search(pattern, text) is not None,
)
del ENVIRONMENT.globals["lipsum"]


class Code:
    """A parsed expression or template. It is compiled when it is first used."""

    def __init__(self, tree: nodes.Expr | nodes.Template) -> None:
        self._tree = tree
        whole = nodes.Output([tree])
        uses: list[Any] = list(whole.find_all((nodes.Name, nodes.Filter, nodes.Test)))
        stored = {use.name for use in uses if isinstance(use, nodes.Name) and use.ctx != "load"} | {"loop"}
        self.names = {u.name for u in uses if isinstance(u, nodes.Name)} - stored - ENVIRONMENT.globals.keys()
        for use in uses:
            if not isinstance(use, nodes.Name):
                kind, known = (
                    ("filter", ENVIRONMENT.filters)
                    if isinstance(use, nodes.Filter)
                    else ("test", ENVIRONMENT.tests)
                )
                if use.name not in known:
                    raise Invalid(
                        f"there is no {kind} `{use.name}`",
                        suggestion(use.name, filter(str.isidentifier, known)),
                    )

    def __call__(self, variables: Mapping[str, Any]) -> Any:
        try:
            if isinstance(self._tree, nodes.Template):
                return self._compiled.render(variables)
            return plain(vars(self._compiled.make_module(dict(variables)))["result"])
        except (jinja2.TemplateError, re.error, RecursionError) as error:
            raise Invalid(str(error)) from None
        except (ArithmeticError, AttributeError, LookupError, TypeError, ValueError) as error:
            raise Absent(str(error)) from None

    def operands(self, variables: Mapping[str, Any]) -> tuple[str, Any, Any] | None:
        """For a condition that is false: the operator and the two sides of the comparison that made it so."""
        tree = self._tree
        if isinstance(tree, nodes.And):
            return Code(tree.right if Code(tree.left)(variables) else tree.left).operands(variables)
        if isinstance(tree, nodes.Compare) and len(tree.ops) == 1:
            return tree.ops[0].op, Code(tree.expr)(variables), Code(tree.ops[0].expr)(variables)
        if isinstance(tree, nodes.Test) and isinstance(tree.node, nodes.Expr):
            return "test", Code(tree.node)(variables), tree.name
        return None

    @cached_property
    def _compiled(self) -> jinja2.Template:
        tree = self._tree
        if not isinstance(tree, nodes.Template):
            tree = nodes.Template([nodes.Assign(nodes.Name("result", "store"), tree, lineno=1)], lineno=1)
        return ENVIRONMENT.from_string(tree.set_environment(ENVIRONMENT))  # type: ignore[arg-type]


@cache
def compile_text(text: str, *, bare: bool) -> Code:
    """`bare` is for a condition, which has no braces. A template that is one `{{ }}` keeps its value's type."""
    try:
        if bare:
            parser = Parser(ENVIRONMENT, text, state="variable")
            expression = parser.parse_expression()
            if not parser.stream.eos:
                stray = parser.stream.current.value
                raise Invalid(f"not a valid expression: unexpected `{stray}`", "Write `==`." * (stray == "="))
            return Code(expression)
        tree = ENVIRONMENT.parse(text)
        match tree.body:
            case [nodes.Output(nodes=[nodes.Expr() as only])] if not isinstance(only, nodes.TemplateData):
                return Code(only)
        return Code(tree)
    except jinja2.TemplateSyntaxError as error:
        raise Invalid(f"not a valid expression: {error.message}") from None
    except RecursionError:
        raise Invalid("the expression nests too deeply") from None
