import json

import pytest

from cyberguard.gateway.prometheus import Sample, Series, Unusable, read_series, read_value
from cyberguard.web.client import Answer

NOW = 1_800_000_000.25
INFO = "PromQL info: metric might not be a counter"


def answer(result, kind="vector", status=200, **more):
    body = {"status": "success", "data": {"resultType": kind, "result": result}} | more
    return Answer(status, {}, json.dumps(body).encode())


def element(value="1", at=NOW):
    return {"metric": {}, "value": [at, value]}


def ranged(*values):
    return answer([{"metric": {"pod": "a"}, "values": list(values)}], "matrix")


@pytest.mark.parametrize(
    "reply",
    [
        answer([element("0.5")]),
        answer([NOW, "5e-1"], "scalar"),
        answer([element("0.5")], infos=["a hint"]),
        answer([element("0.5")], warnings=[INFO]),
    ],
)
def test_one_finite_value_for_the_time_asked_is_believed(reply):
    assert read_value(reply, NOW) == Sample(NOW, 0.5)


BAD_VALUES = {
    "an HTTP error": (Answer(503, {}, b'{"status":"error","error":"not ready"}'), "prometheus_error"),
    "a good body under an error status": (answer([element()], status=500), "prometheus_error"),
    "a proxy's page": (Answer(200, {}, b"<html>"), "prometheus_error"),
    "an error under 200": (Answer(200, {}, b'{"status":"error","error":"x"}'), "prometheus_error"),
    "warnings": (answer([element()], warnings=["a remote read failed"]), "prometheus_warning"),
    "a warning after a note": (answer([element()], warnings=[INFO, "PromQL warning: x"]), "prometheus_warning"),
    "no series": (answer([]), "no_series"),
    "several series": (answer([element(), element()]), "several_series"),
    "a range": (answer([], "matrix"), "prometheus_error"),
    "a string": (answer([NOW, "1"], "string"), "prometheus_error"),
    "no result": (answer(None), "prometheus_error"),
    "a histogram": (answer([{"metric": {}, "histogram": [NOW, {}]}]), "prometheus_error"),
    "a value that is not text": (answer([element(1)]), "prometheus_error"),
    **{repr(text): (answer([element(text)]), "not_finite") for text in ("NaN", "+Inf", "-Inf", "1e999", "")},
    "a replayed answer": (answer([element(at=NOW - 1)]), "stale_sample"),
    "a future sample": (answer([element(at=NOW + 1)]), "future_sample"),
    **{f"the time {at!r}": (answer([element(at=at)]), "bad_timestamp") for at in (str(NOW), None, True, 0, -1)},
}


@pytest.mark.parametrize(("reply", "reason"), BAD_VALUES.values(), ids=BAD_VALUES)
def test_any_other_value_proves_nothing(reply, reason):
    with pytest.raises(Unusable) as raised:
        read_value(reply, NOW)
    assert raised.value.reason == reason


def test_a_range_gives_each_pods_scrape_times():
    samples = [Sample(NOW - 30, 0.0), Sample(NOW - 15, 1.0)]
    assert read_series(ranged([NOW - 30, "0"], [NOW - 15, "1"]), "pod", NOW) == [Series("a", samples)]


BAD_RANGES = {
    "an instant vector": (answer([element()]), "prometheus_error"),
    "no samples": (ranged(), "bad_timestamp"),
    "one sample twice": (ranged([NOW, "1"], [NOW, "1"]), "bad_timestamp"),
    "out of order": (ranged([NOW, "1"], [NOW - 1, "1"]), "bad_timestamp"),
    "a future sample": (ranged([NOW + 5, "1"]), "future_sample"),
}


@pytest.mark.parametrize(("reply", "reason"), BAD_RANGES.values(), ids=BAD_RANGES)
def test_any_other_range_proves_nothing(reply, reason):
    with pytest.raises(Unusable) as raised:
        read_series(reply, "pod", NOW)
    assert raised.value.reason == reason
