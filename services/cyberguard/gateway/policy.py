"""The administrator's policy: which alerts concern which Deployment, and what healthy means for it."""

import math
import re
import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Literal

import msgspec
from msgspec import Meta, field

from cyberguard.errors import Refusal
from cyberguard.gateway import promql
from cyberguard.kube import Target
from cyberguard.protocol import Message, Name

Age = Annotated[float, Meta(gt=0, le=3600)]
Expression = Annotated[str, Meta(max_length=4000)]

_SELECTOR = re.compile(r"""\s*([A-Za-z_:][\w:]*)?\s*(\{([^{}"']|"([^"\\]|\\.)*"|'([^'\\]|\\.)*')*\})?\s*""")


class Signal(Message, kw_only=True, omit_defaults=True):
    """The metric that says whether a Deployment is healthy."""

    query: Expression
    """A PromQL expression that gives one number for the whole Deployment."""
    series: Expression
    """A selector for that number by Pod. Only a bare selector shows when its samples were scraped."""
    at_least: float | None = None
    at_most: float | None = None
    pod_label: Name = "pod"
    samples: Annotated[int, Meta(ge=2, le=100)] = 3
    max_age_seconds: Age = 120
    window_seconds: Annotated[float, Meta(ge=0, le=86400)] | None = None
    """How far back `query` and `series` look, if their text does not show it."""

    def __post_init__(self) -> None:
        for name in ("query", "series"):
            if not getattr(self, name).strip():
                raise ValueError(f"`{name}` is empty")
        given = [bound for bound in (self.at_least, self.at_most) if bound is not None]
        if len(given) != 1 or not math.isfinite(given[0]):
            raise ValueError("give either `at_least` or `at_most`, as a finite number")
        if not _SELECTOR.fullmatch(self.series):
            raise ValueError('`series` must be a bare selector, such as `metric{label="value"}`')

    def passes(self, value: float | None) -> bool:
        if value is None:
            return False
        return (self.at_least is None or value >= self.at_least) and (
            self.at_most is None or value <= self.at_most
        )

    def fails(self, value: float | None) -> bool:
        """A value that is not a number neither passes nor fails."""
        return value is not None and not self.passes(value)

    @property
    def window(self) -> float:
        if self.window_seconds is not None:
            return self.window_seconds
        return max(promql.window_seconds(self.query), promql.window_seconds(self.series))

    @property
    def is_recorded(self) -> bool:
        """Whether `series` comes from a recording rule, and so looks back itself."""
        return promql.window_seconds(self.series) > 0

    @property
    def threshold(self) -> str:
        return f"at most {self.at_most}" if self.at_least is None else f"at least {self.at_least}"


class Rule(Message, kw_only=True):
    alert: Name
    labels: dict[str, str] = field(default_factory=dict)
    target: str
    healthy: Signal

    def __post_init__(self) -> None:
        try:
            Target.parse(self.target)
        except Refusal as refusal:
            raise ValueError(f"`target`: {refusal.reason}") from None

    def covers(self, labels: Mapping[str, str]) -> bool:
        return labels.get("alertname") == self.alert and self.labels.items() <= labels.items()


class Policy(Message):
    format_version: Literal[1]
    rules: Annotated[list[Rule], Meta(min_length=1)]

    def __post_init__(self) -> None:
        for index, rule in enumerate(self.rules):
            if (first := self.rule_for(rule.labels | {"alertname": rule.alert})) is not rule:
                assert first
                raise ValueError(
                    f"`$.rules[{index}]` never applies: `$.rules[{self.rules.index(first)}]` comes first"
                )

    def rule_for(self, labels: Mapping[str, str]) -> Rule | None:
        return next((rule for rule in self.rules if rule.covers(labels)), None)


def read(path: Path) -> Policy:
    """Raises `ValueError` or `OSError`."""
    try:
        return msgspec.convert(tomllib.loads(path.read_text("utf-8-sig")), Policy)
    except (tomllib.TOMLDecodeError, UnicodeError) as error:
        raise ValueError(f"it is not TOML in UTF-8: {error}") from None
    except msgspec.ValidationError as error:
        raise ValueError(str(error)) from None
