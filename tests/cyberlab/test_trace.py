"""What the trace keeps of a body, and in which spellings a secret is found."""

import base64
import gzip
import json
from urllib.parse import urlencode

import pytest

from cyberlab.evidence import trace
from cyberlab.model.masking import Masker
from cyberlab.model.matching import json_in
from tests.cyberlab.written import history_of, request

SECRET = 'first line\n"quoted" é+/= 0123456789abcdef'


def test_json_is_data_down_to_the_limit():
    assert json_in("[" * 64 + "]" * 64) is not None
    assert json_in("[" * 64 + "{}" + "]" * 64) is None


def test_a_body_that_inflates_past_the_limit_leaves_its_digest():
    sent = request("/", "POST", {"Content-Encoding": "gzip"}, gzip.compress(b"x" * 100_000))

    (event,) = json.loads(b"".join(trace.lines("LAB", history_of(sent), Masker())))["events"]

    assert event["request"].keys() == {"headers", "size", "sha256", "unread"}


@pytest.mark.parametrize(
    "text",
    [
        json.dumps(SECRET),
        json.dumps(json.dumps(SECRET, ensure_ascii=False), ensure_ascii=False),
        urlencode({"key": SECRET}),
        *(base64.b64encode(f"{user}:{SECRET}".encode()).decode() for user in ("a", "ab", "abc")),
    ],
)
def test_a_secret_is_found_however_it_is_carried(text):
    masker = Masker({"key": SECRET})

    assert masker.secret_in(text.encode()) == "key"
    assert len(masker.text(text).replace("[secret:key]", "")) <= 12
