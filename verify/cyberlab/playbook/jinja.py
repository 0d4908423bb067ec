"""The sandboxed Jinja behind templates and conditions. It is imported only for what is more than a lookup."""

import re
import signal
from collections.abc import Mapping
from functools import cache, cached_property
from typing import Any

import jinja2
from jinja2 import nodes
from jinja2.parser import Parser

from cyberlab.errors import suggestion
from cyberlab.playbook.sandbox import ENVIRONMENT, TOO_BIG, plain
from cyberlab.playbook.values import Absent, Invalid

MAX_SECONDS = 10
"""Of processor time, for one expression. While it runs, nothing else in the runner does."""


def _time_is_up(*_: object) -> None:
    raise Invalid(f"the expression took over the limit of {MAX_SECONDS} s")


signal.signal(signal.SIGVTALRM, _time_is_up)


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
        signal.setitimer(signal.ITIMER_VIRTUAL, MAX_SECONDS, 1)
        try:
            if isinstance(self._tree, nodes.Template):
                return plain(self._compiled.render(variables))
            return plain(vars(self._compiled.make_module(dict(variables)))["result"])
        except (jinja2.TemplateError, re.error, RecursionError) as error:
            raise Invalid(str(error)) from None
        except (ArithmeticError, AttributeError, LookupError, TypeError, ValueError) as error:
            raise Absent(str(error)) from None
        except MemoryError:
            raise Invalid("the expression needs more memory than there is") from None
        finally:
            signal.setitimer(signal.ITIMER_VIRTUAL, 0)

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
    except ValueError:
        raise Invalid(TOO_BIG) from None
    except RecursionError:
        raise Invalid("the expression nests too deeply") from None
