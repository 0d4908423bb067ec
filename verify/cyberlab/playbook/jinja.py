"""The sandboxed Jinja behind templates and conditions."""

import re
import signal
from collections.abc import Iterator, Mapping
from functools import cache, cached_property
from itertools import chain
from typing import Any

import jinja2
from jinja2 import nodes
from jinja2.parser import Parser
from jinja2.runtime import Context

from cyberlab.model.errors import suggestion
from cyberlab.playbook.sandbox import ENVIRONMENT, TOO_BIG, plain
from cyberlab.playbook.values import Absent, Invalid, as_text

MAX_SECONDS = 10
"""Of processor time, for one expression. While it runs, nothing else in the runner does."""

_VARIABLE = r"(?!(?:[tT]rue|[fF]alse|[nN]one|not|self)\b)[A-Za-z_]\w*"
_LOOKUP = re.compile(rf"\{{\{{ *({_VARIABLE}(?:\.(?:[A-Za-z_]\w*|\d))*) *\}}\}}", re.ASCII)
_OF_THE_DATA = (ArithmeticError, AttributeError, LookupError, TypeError, ValueError)
_OF_THE_EXPRESSION = (jinja2.TemplateError, re.error, RecursionError)
_FAILURES = (*_OF_THE_DATA, *_OF_THE_EXPRESSION, MemoryError)


def _time_is_up(*_: object) -> None:
    raise Invalid(f"the expression took over the limit of {MAX_SECONDS} s")


signal.signal(signal.SIGVTALRM, _time_is_up)


class Lookups:
    """A template that only looks values up, such as `/jobs/{{ made.json.id }}`.

    Most templates are of this kind, and compiling one would take longer than its whole task.
    """

    __slots__ = ("_paths", "_texts", "names", "reads", "sources")

    def __init__(self, text: str) -> None:
        parts = _LOOKUP.split(text)
        self._texts = parts[::2]
        self._paths = [path.split(".") for path in parts[1::2]]
        self.names = self.reads = self.sources = {path[0] for path in self._paths}

    def __call__(self, variables: Mapping[str, Any]) -> Any:
        try:
            values = [plain(_look_up(variables, *path)) for path in self._paths]
            if self._texts == ["", ""]:
                return values[0]
            return "".join(chain(*zip(self._texts, map(as_text, values), strict=False), self._texts[-1:]))
        except _FAILURES as error:
            raise _explained(error) from None


def _look_up(variables: Mapping[str, Any], name: str, *keys: str) -> Any:
    value = variables[name] if name in variables else ENVIRONMENT.undefined(name=name)
    for key in keys:
        value = ENVIRONMENT.getitem(value, int(key)) if key.isdigit() else ENVIRONMENT.getattr(value, key)
    return value


def _explained(error: Exception) -> Invalid:
    if isinstance(error, MemoryError):
        return Invalid("the expression needs more memory than there is")
    return (Invalid if isinstance(error, _OF_THE_EXPRESSION) else Absent)(str(error))


class Code:
    """A parsed expression or template. It is compiled when it is first used."""

    def __init__(self, tree: nodes.Expr | nodes.Template) -> None:
        self._tree = tree
        whole = nodes.Output([tree])
        uses: list[Any] = list(whole.find_all((nodes.Name, nodes.Filter, nodes.Test, nodes.Call)))
        named = [use for use in uses if isinstance(use, nodes.Name)]
        called = {id(use.node) for use in uses if isinstance(use, nodes.Call)}
        functions = [use for use in named if id(use) in called and use.name in ENVIRONMENT.globals]
        self._globals = {use.name: ENVIRONMENT.globals[use.name] for use in functions}
        self.reads = {use.name for use in named if use.ctx == "load"} - self._globals.keys()
        """Jinja's own names, such as `namespace`, are ordinary variables unless they are called."""
        self.names = self.reads - {use.name for use in named if use.ctx != "load"}
        """The variables that it needs, and does not set itself."""
        for use in uses:
            if isinstance(use, nodes.Filter | nodes.Test):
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

    @cached_property
    def fields(self) -> set[tuple[str, object]]:
        """The keys that it reads directly from a variable, each after that variable's name."""
        lookups: list[Any] = list(nodes.Output([self._tree]).find_all((nodes.Getattr, nodes.Getitem)))
        return {
            (each.node.name, each.attr if isinstance(each, nodes.Getattr) else getattr(each.arg, "value", ""))
            for each in lookups
            if isinstance(each.node, nodes.Name)
        }

    @cached_property
    def sources(self) -> set[str]:
        """The variables whose values can be part of its own, unlike an index or a condition."""
        return self.names.intersection(_sources(self._tree))

    def __call__(self, variables: Mapping[str, Any]) -> Any:
        signal.setitimer(signal.ITIMER_VIRTUAL, MAX_SECONDS, 1)
        try:
            context = Context(ENVIRONMENT, {**self._globals, **variables}, None, self._compiled.blocks)
            text = "".join(self._compiled.root_render_func(context))
            return plain(text if isinstance(self._tree, nodes.Template) else context.vars["result"])
        except _FAILURES as error:
            raise _explained(error) from None
        finally:
            signal.setitimer(signal.ITIMER_VIRTUAL, 0)

    def operands(self, variables: Mapping[str, Any]) -> tuple[str, Any, Any] | None:
        """Return the operator and the two sides of the comparison that made a condition false."""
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


def _sources(node: nodes.Node) -> Iterator[str]:
    if isinstance(node, nodes.Name):
        yield node.name
    is_lookup = isinstance(node, nodes.Call) and getattr(node.node, "attr", "") == "get"
    for child in node.iter_child_nodes(exclude=("args",) if is_lookup else ("arg", "test")):
        yield from _sources(child)


def template_code(text: str) -> Lookups | Code:
    return compile_text(text, bare=False) if "{" in _LOOKUP.sub("", text) else Lookups(text)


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
        tree = _parse(text)
        match tree.body:
            case [nodes.Output(nodes=[nodes.Expr() as only])] if not isinstance(only, nodes.TemplateData):
                return Code(only)
        return Code(tree)
    except jinja2.TemplateSyntaxError as error:
        raise Invalid(f"not a valid expression: {error.message}") from None
    except ValueError:
        raise Invalid(TOO_BIG) from None
    except RecursionError:
        raise Invalid("the expression nests too deeply") from None


def _parse(text: str) -> nodes.Template:
    """Jinja makes every line end a line feed, so a carriage return passes its lexer as another space."""
    if "\r" not in text:
        return ENVIRONMENT.parse(text)
    stand_in = next((space for space in "\x1c\x1d\x1e\x1f\x85" if space not in text), "\r")
    tree = ENVIRONMENT.parse(text.replace("\r", stand_in))
    for data in tree.find_all(nodes.TemplateData):
        data.data = data.data.replace(stand_in, "\r")
    for constant in tree.find_all(nodes.Const):
        if isinstance(constant.value, str):
            constant.value = constant.value.replace(stand_in, "\r")
    return tree
