import re

import pytest

from cyberguard.gateway import policy

RULE = """
[[rules]]
alert = "PaymentsFailing"
labels = { service = "payments" }
target = "shop/payments"

[rules.healthy]
query = 'min(success{job="a}b"})'
series = 'success{job="a}b"}'
at_least = 0.95
"""
POLICY = "format_version = 1\n" + RULE


def read(tmp_path, text):
    (tmp_path / "policy.toml").write_bytes(text if isinstance(text, bytes) else text.encode())
    return policy.read(tmp_path / "policy.toml")


def test_the_first_rule_that_covers_an_alert_applies(tmp_path):
    general = RULE.replace('labels = { service = "payments" }', "").replace("shop/", "bank/")
    found = read(tmp_path, POLICY + general)

    assert found.rule_for({"alertname": "PaymentsFailing", "service": "payments"}).target == "shop/payments"
    assert found.rule_for({"alertname": "PaymentsFailing", "target": "x/y"}).target == "bank/payments"
    assert found.rule_for({"alertname": "Other", "service": "payments"}) is None


@pytest.mark.parametrize(
    ("query", "series", "more", "window", "is_recorded"),
    [
        ("min(x)", "x", "", 0, False),
        ('min(x{path=~"/a[1-9]:b", n="[5m]"}) # [1h]', 'x{instance="a:80"}', "", 0, False),
        ("sum(rate(ok[5m])) / sum(rate(all[5m]))", "x", "", 300, False),
        ("avg_over_time(x[1h30m] offset 500ms)", "x", "", 5400.5, False),
        ("rate(x[90])", "x", "", 90, False),
        ("min_over_time(rate(x[5m])[10m:1m])", "x", "", 900, False),
        ("job:x:ratio", "x", "", 360, False),
        ("min(x)", "pod:http_5xx:rate30m", "", 1860, True),
        ("min(x)", "x", "window_seconds = 600", 600, False),
        ("job:x:sum", "pod:x:sum", "window_seconds = 0", 0, True),
    ],
)
def test_how_far_back_a_signal_looks(tmp_path, query, series, more, window, is_recorded):
    text = POLICY.split("query =")[0] + f"query = '{query}'\nseries = '{series}'\nat_least = 1\n{more}"
    signal = read(tmp_path, text).rules[0].healthy
    assert (signal.window, signal.is_recorded) == (window, is_recorded)


def test_a_file_saved_on_windows_reads_the_same(tmp_path):
    assert read(tmp_path, "\ufeff" + POLICY.replace("\n", "\r\n")) == read(tmp_path, POLICY)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (POLICY.replace("at_least", "atleast"), "unknown field `atleast` - at `$.rules[0].healthy`"),
        (POLICY.replace("at_least = 0.95", ""), "either `at_least` or `at_most`"),
        (re.sub("query = .*", "query = ' '", POLICY), "`query` is empty - at `$.rules[0].healthy`"),
        (POLICY + "window_seconds = -1", "`$.rules[0].healthy.window_seconds`"),
        (POLICY + "at_most = 1", "either `at_least` or `at_most`"),
        (POLICY.replace("0.95", "nan"), "finite"),
        (POLICY.replace("0.95", '"95%"'), "`$.rules[0].healthy.at_least`"),
        (POLICY.replace("0.95", "0,95"), "line 11"),
        (POLICY + "at_least = 0.5\n", "line 12"),
        (POLICY + "samples = 1", "`$.rules[0].healthy.samples`"),
        (POLICY.replace("series = 'success{job=\"a}b\"}'", "series = 'max(success)'"), "bare selector"),
        (POLICY.replace("shop/payments", "payments"), "namespace/name - at `$.rules[0]`"),
        (POLICY + RULE, "`$.rules[1]` never applies"),
        (POLICY.replace("version = 1", "version = 2"), "`$.format_version`"),
        ("", "`format_version`"),
        (POLICY.encode("utf-16"), "UTF-8"),
    ],
    ids=lambda value: value if len(value) < 60 else "",
)
def test_a_mistake_is_named(tmp_path, text, cause):
    with pytest.raises(ValueError, match=re.escape(cause)):
        read(tmp_path, text)
