"""Templates and conditions. Only a playbook's own text is ever compiled; values are never rendered again."""

import re
from collections.abc import Callable, Mapping
from functools import lru_cache
from typing import Any

from cyberlab.playbook.jinja import Code, compile_text
from cyberlab.playbook.source import PlaybookError, Where
from cyberlab.playbook.values import Absent, Invalid, Unmet

Scope = Mapping[str, Any]

FOLDERS = "lab folders"
"""The scope's entry for each lab file's folder. `lab_dir` is that of the file in which it is written."""

_VARIABLE = r"(?!(?:[tT]rue|[fF]alse|[nN]one|not|self)\b)[A-Za-z_]\w*"
_ONLY_LOOKUPS = re.compile(rf"(?:[^{{]|\{{\{{ *{_VARIABLE}(?:\.\w+)* *\}}\}})*+", re.ASCII)
_LOOKED_UP = re.compile(r"(?<=\{\{) *(\w+)")


class EvaluationError(PlaybookError):
    def __init__(self, where: Where, cause: Invalid) -> None:
        super().__init__(where, str(cause), cause.hint)
        self.blames_data = isinstance(cause, Absent)
        self.is_mistake = not isinstance(cause, Absent | Unmet)


def is_template(text: str) -> bool:
    return "{{" in text or "{%" in text


class Template:
    __slots__ = ("_code", "_convert", "_variables", "names", "text", "where")

    def __init__(
        self, text: str, where: Where, convert: Callable[[Any], Any] | None = None, *, bare: bool = False
    ) -> None:
        """With `convert`, the value is passed through it, as when a field wants text."""
        self.text = text
        self.where = where
        self._convert = convert
        try:
            self._code, self._variables = _compile(text, bare)
        except Invalid as error:
            raise EvaluationError(where, error) from None
        self.names = {self._variables[name] for name in self._code.names}

    @property
    def sources(self) -> set[str]:
        return {self._variables[name] for name in self._code.sources}

    def render(self, scope: Scope) -> Any:
        code, variables = self._code, self._bind(scope, self._variables)
        try:
            if len(variables) < len(self._variables) and code.text != self.text:
                # Shared code would give the missing variable another name than the one that is written.
                code = compile_text(self.text, bare=False)
                variables = self._bind(scope, {name: name for name in self.names})
            value = code(variables)
        except Invalid as error:
            raise EvaluationError(self.where, error) from None
        return self._convert(value) if self._convert else value

    def _bind(self, scope: Scope, variables: Mapping[str, str]) -> dict[str, Any]:
        return {
            alias: scope[FOLDERS].get(self.where.source, scope[name]) if name == "lab_dir" else scope[name]
            for alias, name in variables.items()
            if name in scope
        }


class Condition(Template):
    """An expression without braces that must give true or false."""

    __slots__ = ()

    def __init__(self, text: str, where: Where) -> None:
        if text.lstrip().startswith("{{"):
            raise PlaybookError(where, "a condition is an expression already", "Leave out the `{{` and `}}`.")
        super().__init__(text, where, bare=True)

    @property
    def fields(self) -> set[tuple[str, object]]:
        return self._code.fields

    def holds(self, scope: Scope) -> bool:
        value = self.render(scope)
        if not isinstance(value, bool):
            kind = "null" if value is None else f"a {type(value).__name__}"
            hint = "Compare it with something, or add `| bool` to read text such as yes or no."
            cause = Unmet if value is None else Invalid
            raise EvaluationError(self.where, cause(f"the condition gives {kind}, not true or false", hint))
        return value

    def operands(self, scope: Scope) -> tuple[str, Any, Any] | None:
        try:
            return self._code.operands(self._bind(scope, self._variables))
        except Invalid:
            return None


def render(value: Any, scope: Scope) -> Any:
    """Fill in every template of a structure."""
    kind = type(value)
    if kind is dict:
        return {
            key if type(key) is str else key.render(scope): render(item, scope) for key, item in value.items()
        }
    if kind is list:
        return [render(item, scope) for item in value]
    return value.render(scope) if kind is Template else value


@lru_cache(maxsize=4096)
def _compile(text: str, bare: bool) -> tuple[Code, dict[str, str]]:
    """Return the code, and the variable for each of its names.

    Compiling takes as long as a whole task does. So templates that differ only in which variables they look
    into, such as `{{ first.json.id }}` and `{{ second.json.id }}`, are given the same names and share their
    code.
    """
    if bare or not _ONLY_LOOKUPS.fullmatch(text):
        code = compile_text(text, bare=bare)
        return code, {name: name for name in code.reads}
    variables: dict[str, str] = {}

    def rename(found: re.Match[str]) -> str:
        variables[alias := f"v{len(variables)}"] = found[1]
        return alias

    return compile_text(_LOOKED_UP.sub(rename, text), bare=False), variables
