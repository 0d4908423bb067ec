"""What an expression may do: its filters, tests and limits, and what it makes of a missing value."""

import base64
import hashlib
import json
import math
import re
import shlex
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import wraps
from typing import Any

import jinja2
from jinja2.sandbox import ImmutableSandboxedEnvironment

from cyberguard import chain
from cyberlab.model.matching import Repeated
from cyberlab.model.messages import Headers, MessageView
from cyberlab.playbook.values import Absent, Invalid, Unmet, as_json, as_text, missing

MAX_BITS = 4096
MAX_ITEMS = 1_000_000
MAX_CHARACTERS = 256 * 1024 * 1024


class _Environment(ImmutableSandboxedEnvironment):
    """A method is there only to be called: `reply.items` is the reply's items, or else it is missing."""

    intercepted_binops = frozenset({"*", "**"})

    def getattr(self, obj: Any, attribute: str) -> Any:
        if isinstance(obj, dict | MessageView) and attribute in obj:
            return obj[attribute]
        return self._data(super().getattr(obj, attribute), obj, attribute)

    def getitem(self, obj: Any, argument: Any) -> Any:
        return self._data(super().getitem(obj, argument), obj, argument)

    def call(self, context: Any, callee: Any, /, *args: Any, **kwargs: Any) -> Any:
        if isinstance(callee, _Undefined) and callee._undefined_obj is not jinja2.utils.missing:
            callee = super().getattr(callee._undefined_obj, str(callee._undefined_name))
        return super().call(context, callee, *args, **kwargs)

    def call_binop(self, context: Any, operator: str, left: Any, right: Any) -> Any:
        if operator == "*":
            for what, times in ((left, right), (right, left)):
                if isinstance(what, Sequence) and isinstance(times, int):
                    _check_length(len(what) * times, MAX_CHARACTERS if isinstance(what, str) else MAX_ITEMS)
        elif isinstance(left, int) and isinstance(right, int) and (left.bit_length() - 1) * right > MAX_BITS:
            raise Invalid(TOO_BIG)
        return super().call_binop(context, operator, left, right)

    def _data(self, found: Any, obj: Any, name: Any) -> Any:
        is_method = callable(found) and not isinstance(found, _Undefined)
        return self.undefined(obj=obj, name=name) if is_method else found


TOO_BIG = f"this gives a number over the limit of {MAX_BITS} bits"


def _check_length(length: int, limit: int = MAX_ITEMS) -> None:
    if length > limit:
        raise Invalid(f"this gives a length over the limit of {limit:,}")


class _Undefined(jinja2.StrictUndefined):
    def _fail_with_undefined_error(self, *args: Any, **kwargs: Any) -> Any:
        if self._undefined_hint or self._undefined_name is None:
            raise Absent(self._undefined_message)
        if self._undefined_obj is jinja2.utils.missing:
            raise Unmet(f"`{self._undefined_name}` has no value yet")
        raise missing(self._undefined_obj, self._undefined_name)


# Jinja binds each operator of an undefined value to its own failure, so each is bound again to this one.
for _name in dir(jinja2.StrictUndefined):
    if getattr(jinja2.StrictUndefined, _name) is jinja2.Undefined._fail_with_undefined_error:
        setattr(_Undefined, _name, vars(_Undefined)["_fail_with_undefined_error"])


def plain(value: Any) -> Any:
    """Return an expression's result as JSON-like data, with nothing lazy or undefined left in it."""
    if type(value) in (MessageView, Headers, Repeated) or (type(value) is str and value.isascii()):
        return value
    if isinstance(value, float) and not math.isfinite(value):
        raise Absent(f"this gives {value}, which JSON cannot hold")
    if isinstance(value, int) and value.bit_length() > MAX_BITS:
        raise Invalid(TOO_BIG)
    if value is None or isinstance(value, int | float):
        return value
    if isinstance(value, jinja2.Undefined):
        value._fail_with_undefined_error()
    if isinstance(value, str):
        return value.encode().decode()  # which refuses half a surrogate pair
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
    """A generator equals no list, which would make `select(...) != []` a check that cannot fail.

    Jinja also takes null for an empty list, so that `== []` would hold of a reply that is not JSON at all.
    """
    position = int(hasattr(lazy, "jinja_pass_arg"))

    def eager(*args: Any, **kwargs: Any) -> Any:
        if args[position] is None:
            raise Absent(
                "there is null where a list is wanted", "If null means none, add `| default([], true)`."
            )
        result = lazy(*args, **kwargs)
        return list(result) if isinstance(result, Iterator) else result

    eager.__dict__.update(lazy.__dict__)
    return eager


def _strict(test: Any) -> Callable[..., Any]:
    """What is missing is not null either, so `reply.typo is not none` would be a check that cannot fail."""

    @wraps(test)
    def strict(*args: Any, **kwargs: Any) -> Any:
        for argument in args:
            if isinstance(argument, jinja2.Undefined):
                argument._fail_with_undefined_error()
        return test(*args, **kwargs)

    return strict


def _each(text: Any) -> list[Any]:
    return text if type(text) is Repeated else [text]


def _product(left: Sequence[Any], right: Sequence[Any]) -> list[list[Any]]:
    _check_length(len(left) * len(right))
    return [[one, other] for one in left for other in right]


def _range(*bounds: int) -> list[int]:
    _check_length(len(range(*bounds)[: MAX_ITEMS + 1]))
    return list(range(*bounds))


ENVIRONMENT = _Environment(
    undefined=_Undefined,
    finalize=lambda value: as_text(plain(value)),
    keep_trailing_newline=True,
    optimized=False,
)
ENVIRONMENT.filters.update(
    {
        name: _strict(_eager(ENVIRONMENT.filters[name]))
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
    combine=lambda first, *others: dict(plain(first)) | {k: v for other in others for k, v in other.items()},
    digest=lambda value: chain.digest(json.loads(as_json(plain(value)))),
    flatten=lambda lists: [item for each in lists for item in (each if isinstance(each, list) else [each])],
    from_json=json.loads,
    omit=lambda mapping, *keys: {key: value for key, value in mapping.items() if key not in keys},
    product=_product,
    regex_findall=lambda text, pattern: re.findall(pattern, text),
    regex_replace=lambda text, pattern, replacement="": re.sub(pattern, replacement, text),
    quote=shlex.quote,
    sha256=lambda text: hashlib.sha256(text.encode()).hexdigest(),
    to_json=lambda value: as_json(plain(value)),
)
ENVIRONMENT.tests.update(
    contains=lambda whole, part: part in whole,
    match=lambda text, pattern: any(re.match(pattern, each) for each in _each(text)),
    search=lambda text, pattern: any(re.search(pattern, each) for each in _each(text)),
)
ENVIRONMENT.tests.update(
    {name: _strict(test) for name, test in ENVIRONMENT.tests.items() if not name.endswith("defined")}
)
ENVIRONMENT.policies["json.dumps_kwargs"] = {"sort_keys": True, "default": dict}
ENVIRONMENT.globals["range"] = _range
del ENVIRONMENT.globals["lipsum"]
