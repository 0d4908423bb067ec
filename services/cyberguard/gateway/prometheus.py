"""Queries Prometheus, and accepts only an answer that is complete, finite and for the time that was asked.

An instant query stamps its result with the time of evaluation, however old its samples are. Scrape times
therefore come from a range selector alone, and the policy's query is evaluated at those times.
"""

import math
from collections.abc import Collection
from typing import Any, Literal

import msgspec
from msgspec import Struct, field

from cyberguard.gateway.policy import Signal
from cyberguard.gateway.promql import LOOKBACK_SECONDS
from cyberguard.protocol import Message
from cyberguard.web.client import Answer, Client, NoAnswer

_RESOLUTION = 0.0015


class Unusable(Exception):
    """The answer proves nothing either way."""

    def __init__(self, reason: str, detail: str) -> None:
        super().__init__(detail)
        self.reason = reason
        self.detail = detail


class Sample(Message):
    at: float
    """The time, in seconds since the epoch."""
    value: float | None
    """The value, or `None` if it is not finite, as a ratio is while there is no traffic."""


class Series(Message):
    pod: str
    samples: list[Sample]
    """The samples, oldest first. There is at least one."""


class _Data(Struct, rename="camel"):
    result_type: str
    result: Any


class _Reply(Struct):
    status: Literal["success"]
    data: _Data
    warnings: list[str] = field(default_factory=list)


class _Failure(Struct):
    error: str


class _Element(Struct):
    metric: dict[str, str]
    value: Any = None
    values: list[Any] = field(default_factory=list)


class Prometheus:
    def __init__(self, client: Client) -> None:
        self._client = client

    async def scraped(self, signal: Signal, now: float, seconds: float) -> list[Series]:
        """Each Pod's samples of the last `seconds`."""
        answer = await self._ask(f"{signal.series}[{math.ceil(seconds)}s]", now)
        return read_series(answer, signal.pod_label, now)

    async def evaluate(self, signal: Signal, at: float) -> Sample:
        return read_value(await self._ask(signal.query, at), at)

    async def outage_window(self, signal: Signal, pods: Collection[str], ended_at: float, at: float) -> float:
        """For how long after an outage ended the query, evaluated `at` that time, may still include it.

        That is the query's own window, and the lookback too while it can see a Pod other than `pods`.
        """
        opens_at = at - signal.window
        if ended_at < opens_at <= ended_at + LOOKBACK_SECONDS:
            seen = _elements(_data(await self._ask(signal.series, opens_at)), "vector")
            if any(each.metric.get(signal.pod_label) not in pods for each in seen):
                return signal.window + LOOKBACK_SECONDS
        return signal.window

    async def _ask(self, query: str, at: float) -> Answer:
        try:
            return await self._client.request(
                "GET", "/api/v1/query", query={"query": query, "time": f"{at:.3f}"}
            )
        except NoAnswer as error:
            raise Unusable("prometheus_unavailable", f"Prometheus gave {error}") from None


def read_value(answer: Answer, at: float) -> Sample:
    data = _data(answer)
    pairs = (
        [data.result] if data.result_type == "scalar" else [each.value for each in _elements(data, "vector")]
    )
    if len(pairs) != 1:
        reason = "several_series" if pairs else "no_series"
        raise Unusable(reason, f"the query must give one series, and gave {len(pairs)}")
    sample = _sample(pairs[0], at)
    if sample.at < at - _RESOLUTION:
        raise Unusable("stale_sample", "the answer is for an earlier time than was asked")
    if sample.value is None:
        raise Unusable("not_finite", "the query's value is not a finite number")
    return sample


def read_series(answer: Answer, pod_label: str, now: float) -> list[Series]:
    found = []
    for element in _elements(_data(answer), "matrix"):
        samples = [_sample(pair, now) for pair in element.values]
        times = [sample.at for sample in samples]
        if not times or times != sorted(set(times)):
            raise Unusable("bad_timestamp", "a series has no samples, or they are out of order")
        found.append(Series(element.metric.get(pod_label, ""), samples))
    return found


def _data(answer: Answer) -> _Data:
    try:
        if answer.status != 200:
            raise Unusable(
                "prometheus_error", f"Prometheus replied {answer.status}: {answer.json(_Failure).error}"
            )
        reply = answer.json(_Reply)
    except NoAnswer as error:
        raise Unusable("prometheus_error", f"Prometheus gave {error}") from None
    # Through 2.53, hints on a query's style come among the warnings.
    if warnings := [each for each in reply.warnings if not each.startswith("PromQL info:")]:
        raise Unusable("prometheus_warning", f"the answer may be partial: {warnings[0]}")
    return reply.data


def _elements(data: _Data, result_type: str) -> list[_Element]:
    if data.result_type != result_type:
        raise Unusable("prometheus_error", f"the result is a {data.result_type}, not a {result_type}")
    try:
        return msgspec.convert(data.result, list[_Element])
    except msgspec.ValidationError as error:
        raise Unusable("prometheus_error", f"the result is malformed: {error}") from None


def _sample(pair: object, now: float) -> Sample:
    match pair:
        case [at, str(text)]:
            pass
        case _:
            raise Unusable("prometheus_error", "a sample is not a time and a value")
    if not isinstance(at, int | float) or isinstance(at, bool) or at <= 0:
        raise Unusable("bad_timestamp", f"a sample's time is {at!r}")
    if at > now + _RESOLUTION:
        raise Unusable("future_sample", "a sample is from the future")
    try:
        value = float(text)
    except ValueError:
        value = math.nan
    return Sample(float(at), value if math.isfinite(value) else None)
