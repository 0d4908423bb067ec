"""What the recorder and the template both need: to see each import, and to compare its result."""

import binascii
import sys
from collections.abc import Callable
from itertools import islice
from types import FunctionType, GetSetDescriptorType, ModuleType
from typing import Any

Load = Callable[[], ModuleType]

_DEPTH = 2
_ITEMS = 32
_ADDRESSES = range(1 << 44, 1 << 48)
"""What `id` gives, which differs between any two interpreters."""


def intercept(around: Callable[[str, Load], ModuleType]) -> Callable[[], None]:
    """Have every module loaded through a function, and return what undoes that."""
    machinery: Any = sys.modules["_frozen_importlib"]
    load = machinery._find_and_load
    machinery._find_and_load = lambda name, *more: around(name, lambda: load(name, *more))
    return lambda: setattr(machinery, "_find_and_load", load)


def members_of(thing: object) -> dict[str, Any]:
    """`vars` would make a lazy module load, or a proxy look for its object."""
    if issubclass(type(thing), ModuleType):
        return vars(ModuleType)["__dict__"].__get__(thing)  # type: ignore[no-any-return]
    getter = next((vars(each)["__dict__"] for each in type(thing).__mro__ if "__dict__" in vars(each)), None)
    return getter.__get__(thing) if type(getter) is GetSetDescriptorType else {}


def package_of(module: str) -> str | None:
    """Return `None` for the standard library."""
    top = module.partition(".")[0]
    return None if top in sys.stdlib_module_names else top


def file_of(name: str) -> str | None:
    """A namespace package has a folder instead."""
    members = members_of(sys.modules.get(name))
    file = members.get("__file__") or next(iter(members.get("__path__") or ()), None)
    return file if isinstance(file, str) else None


def digest_of(name: str, folder: str) -> int:
    """Sum up the values that a library's module has just defined, but for the name of the lab's folder.

    It covers globals, class attributes and default arguments, and what those hold.
    """

    def described(value: Any, depth: int) -> object:
        kind = type(value)
        if value is None or kind in (bool, int, float, str):
            return None if kind is int and value in _ADDRESSES else value
        if depth < 0:
            return None
        if kind in (tuple, list):
            return [described(each, depth - 1) for each in value[:_ITEMS]]
        if kind is dict:
            keys = islice(sorted(key for key in value if type(key) is str), _ITEMS)
            return [described(value[key], depth - 1) for key in keys]
        if kind is FunctionType:
            is_own = value.__module__ == name
            return described([value.__defaults__, value.__kwdefaults__], 1) if is_own else value.__module__
        if kind is getattr(sys.modules.get("random"), "Random", None):
            return value.getstate()[1][:4]
        if issubclass(kind, type):
            owner = members_of(value).get("__module__")
            return (
                public(value, depth - 1) if type(owner) is str and owner == name and depth == _DEPTH else None
            )
        return None if issubclass(kind, ModuleType) else public(value, -1)

    def public(thing: object, depth: int) -> object:
        members = [*members_of(thing).items()]
        return [described(value, depth) for key, value in members if str(key)[:2] != "__" or key == "__init__"]

    found = public(sys.modules.get(name), _DEPTH) if package_of(name) else None
    return binascii.crc32(ascii([file_of(name), found]).replace(folder, "").encode())
