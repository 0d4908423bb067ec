"""Templates and conditions. Only a playbook's own text is ever compiled; values are never rendered again."""

import re
from collections.abc import Callable, Mapping
from functools import lru_cache
from typing import Any

from cyberlab.playbook.source import PlaybookError, Where
from cyberlab.playbook.values import Absent, Invalid, Unmet, as_text

Scope = Mapping[str, Any]

FOLDERS = "lab folders"
"""The scope's entry for each lab file's folder. `lab_dir` is that of the file in which it is written."""

_LOOKUP = re.compile(r"\{\{ *([A-Za-z_]\w*(?:\.[A-Za-z_]\w*)*) *\}\}", re.ASCII)
_KEYWORDS = {"true", "false", "none", "True", "False", "None"}


class EvaluationError(PlaybookError):
    def __init__(self, where: Where, cause: Invalid) -> None:
        super().__init__(where, str(cause), cause.hint)
        self.blames_data = isinstance(cause, Absent)
        self.is_mistake = not isinstance(cause, Absent | Unmet)


def is_template(text: str) -> bool:
    return "{{" in text or "{%" in text


class Template:
    """With `convert`, the value is passed through it, as when a field wants text."""

    __slots__ = ("_bare", "_convert", "_parts", "names", "text", "where")

    def __init__(
        self, text: str, where: Where, convert: Callable[[Any], Any] | None = None, *, bare: bool = False
    ) -> None:
        self.text = text
        self.where = where
        self._convert = convert
        self._bare = bare
        self._parts = None if bare else _lookups(text)
        try:
            self.names = (
                {part[0] for part in self._parts if type(part) is list} if self._parts else self._code().names
            )
        except Invalid as error:
            raise EvaluationError(where, error) from None

    def render(self, scope: Scope) -> Any:
        variables = self._variables(scope)
        try:
            value = self._look_up(variables)
        except (LookupError, TypeError):
            try:
                value = self._code()(variables)
            except Invalid as error:
                raise EvaluationError(self.where, error) from None
        return self._convert(value) if self._convert else value

    def _variables(self, scope: Scope) -> dict[str, Any]:
        variables = {name: scope[name] for name in self.names if name in scope}
        if "lab_dir" in variables:
            variables["lab_dir"] = scope[FOLDERS].get(self.where.source, variables["lab_dir"])
        return variables

    def _look_up(self, variables: Scope) -> Any:
        """Most templates only follow keys, which needs no Jinja. Whatever else happens is left to it."""
        if self._parts is None:
            raise LookupError
        values = []
        for part in self._parts:
            value: Any = part
            if type(part) is list:
                value = variables
                for key in part:
                    value = value[key]
                if callable(value):
                    raise LookupError
            values.append(value)
        return values[0] if len(values) == 1 else "".join(map(as_text, values))

    def _code(self) -> Any:
        from cyberlab.playbook.jinja import compile_text

        return compile_text(self.text, bare=self._bare)


class Condition(Template):
    """An expression without braces that must give true or false."""

    __slots__ = ()

    def __init__(self, text: str, where: Where) -> None:
        if text.lstrip().startswith("{{"):
            raise PlaybookError(where, "a condition is an expression already", "Leave out the `{{` and `}}`.")
        super().__init__(text, where, bare=True)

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
            found: tuple[str, Any, Any] | None = self._code().operands(self._variables(scope))
        except Invalid:
            return None
        return found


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
def _lookups(text: str) -> list[str | list[str]] | None:
    """The template as literal text and dotted names, if that is all it is."""
    pieces = _LOOKUP.split(text)
    if any("{" in literal for literal in pieces[::2]) or not _KEYWORDS.isdisjoint(pieces[1::2]):
        return None
    return [piece.split(".") if index % 2 else piece for index, piece in enumerate(pieces) if piece]
