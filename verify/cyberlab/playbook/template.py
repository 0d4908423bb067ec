"""Templates and conditions. Only a playbook's own text is ever compiled; values are never rendered again."""

from collections.abc import Callable, Mapping
from typing import Any

from cyberlab.playbook.jinja import Code, Lookups, compile_text, template_code
from cyberlab.playbook.source import PlaybookError, Where
from cyberlab.playbook.values import Absent, Invalid, Unmet

Scope = Mapping[str, Any]

FOLDERS = "lab folders"
"""The scope's entry for each lab file's folder. `lab_dir` is that of the file in which it is written."""


class EvaluationError(PlaybookError):
    def __init__(self, where: Where, cause: Invalid) -> None:
        super().__init__(where, str(cause), cause.hint)
        self.blames_data = isinstance(cause, Absent)
        self.is_mistake = not isinstance(cause, Absent | Unmet)


def is_template(text: str) -> bool:
    return "{{" in text or "{%" in text


class Template:
    __slots__ = ("_code", "_convert", "names", "text", "where")

    def __init__(self, text: str, where: Where, convert: Callable[[Any], Any] | None = None) -> None:
        """With `convert`, the value is passed through it, as when a field wants text."""
        self.text = text
        self.where = where
        self._convert = convert
        try:
            self._code = self._read(text)
        except Invalid as error:
            raise EvaluationError(where, error) from None
        self.names = self._code.names

    @property
    def sources(self) -> set[str]:
        return self._code.sources

    def render(self, scope: Scope) -> Any:
        try:
            value = self._code(self._variables_in(scope))
        except Invalid as error:
            raise EvaluationError(self.where, error) from None
        return self._convert(value) if self._convert else value

    def _read(self, text: str) -> Lookups | Code:
        return template_code(text)

    def _variables_in(self, scope: Scope) -> dict[str, Any]:
        variables = {name: scope[name] for name in self._code.reads if name in scope}
        if "lab_dir" in variables:
            variables["lab_dir"] = scope[FOLDERS].get(self.where.source, variables["lab_dir"])
        return variables


class Condition(Template):
    """An expression without braces that must give true or false."""

    __slots__ = ()
    _code: Code

    def __init__(self, text: str, where: Where) -> None:
        if text.lstrip().startswith("{{"):
            raise PlaybookError(where, "a condition is an expression already", "Leave out the `{{` and `}}`.")
        super().__init__(text, where)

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
            return self._code.operands(self._variables_in(scope))
        except Invalid:
            return None

    def _read(self, text: str) -> Code:
        return compile_text(text, bare=True)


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
