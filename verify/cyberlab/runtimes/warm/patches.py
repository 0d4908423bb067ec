"""Notices monkey patches. A module that is imported after one may keep what was patched in."""

from operator import is_
from types import BuiltinFunctionType, FunctionType, ModuleType
from typing import Any

from cyberlab.runtimes.warm.imports import members_of, package_of


class Definitions:
    """The functions and classes of some modules, watched for monkey patches."""

    def __init__(self) -> None:
        self._modules: list[dict[str, Any]] = []
        self._names: list[str] = []
        self._values: list[object] = []

    def add(self, module: ModuleType) -> None:
        members = members_of(module)
        for name, value in list(members.items()):
            if _is_a_definition(value):
                self._modules.append(members)
                self._names.append(name)
                self._values.append(value)

    def were_patched(self) -> bool:
        """Say whether, since it was last asked, one package has put something of its own into another."""
        before, self._values = self._values, list(map(dict.get, self._modules, self._names))
        if all(map(is_, before, self._values)):
            return False
        return any(
            package_of(str(now.__module__)) not in (None, package_of(module["__name__"]))
            for module, then, now in zip(self._modules, before, self._values, strict=False)
            if now is not then and _is_a_definition(now)
        )


def _is_a_definition(value: object) -> bool:
    return issubclass(type(value), FunctionType | BuiltinFunctionType | type)
