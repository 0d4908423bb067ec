"""The HTTP codec, without sockets: on generated conversations, on damaged ones, and beside llhttp."""

import gzip
import random
import zlib
from dataclasses import dataclass, field

import httptools
import pytest

from cyberlab.model.messages import MAX_RECORDED_BODY, add_pair
from cyberlab.protocols.base import Answer, Passed, Reply, Request, Unreadable
from cyberlab.protocols.http.codec import MAX_HEAD, HttpCodec, whole_request

GET = b"GET / HTTP/1.1\r\n\r\n"
OK = b"HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\nok"
SEEDS = range(150)


@dataclass
class Read:
    """What a codec made of one side's bytes."""

    messages: list = field(default_factory=list)
    passed_on: bytes = b""
    answered: bytes = b""
    unreadable: str | None = None


def read(pieces, *, asked=None):
    """Read a caller's bytes up to its close or, with the requests that it was `asked`, a callee's."""
    codec, found = HttpCodec(), Read()
    for request in asked or ():
        codec.delivered(whole_request(request))
    for piece in [*pieces, b""]:
        for item in (codec.from_caller if asked is None else codec.from_callee)(piece):
            if isinstance(item, Unreadable):
                found.unreadable = str(item)
            elif isinstance(item, Answer):
                found.answered += item.raw
            else:
                found.passed_on += item.raw
            if isinstance(item, Request | Reply) and item.message:
                found.messages.append(item.message)
    return found


def splits(data, rng):
    cuts = sorted(rng.sample(range(1, len(data)), min(len(data) - 1, rng.randint(1, 12))))
    yield [data[start:end] for start, end in zip([0, *cuts], [*cuts, None], strict=True)]
    yield [data[at : at + 1] for at in range(len(data))]


def message(rng, start, *, may_be_unframed=False):
    names = rng.choices(["Host", "X-One", "x-one", "Set-Cookie"], k=rng.randint(0, 4))
    lines = [start, *(f"{name}:{rng.choice(['', ' ', ' a', 'b, c', ' é: d'])}" for name in names)]
    body = b"".join(rng.choices([b"a", b"\r\n", b"0\r\n\r\n", b"\0\xff", GET, OK], k=rng.randint(0, 4)))
    framing = rng.choice(["length", "chunks", *["none"] * may_be_unframed])
    if framing == "length":
        lines.append(f"content-LENGTH: {len(body)}")
    elif framing == "chunks":
        lines.append("Transfer-Encoding: Chunked")
        size = rng.randint(1, 20)
        chunks = [body[at : at + size] for at in range(0, len(body), size)]
        body = b"".join(b"%X%b\r\n%b\r\n" % (len(each), rng.choice([b"", b";a=b"]), each) for each in chunks)
        body += rng.choice([b"0\r\n\r\n", b"00\r\nX-Sum: 1\r\n\r\n"])
    return "\r\n".join([*lines, "", ""]).encode("latin-1") + body


def requests(rng):
    starts = [f"{rng.choice(['GET', 'POST', 'M-SEARCH'])} /{n} HTTP/1.1" for n in range(rng.randint(1, 4))]
    return b"".join(rng.choice([b"", b"\r\n"]) + message(rng, start) for start in starts)


def replies(rng):
    starts = [f"HTTP/1.1 {rng.choice(['200 OK', '404 Not Found', '299'])}" for _ in range(rng.randint(1, 4))]
    last = message(rng, starts.pop(), may_be_unframed=True)
    return b"".join(message(rng, start) for start in starts) + last


SIDES = pytest.mark.parametrize(
    ("generate", "asked"), [(requests, None), (replies, [GET] * 50)], ids=["caller", "callee"]
)


class Llhttp:
    def __init__(self, data, *, as_requests):
        self.messages = []
        self._as_requests = as_requests
        self._parser = (httptools.HttpRequestParser if as_requests else httptools.HttpResponseParser)(self)
        self._parser.feed_data(data)

    def on_message_begin(self):
        self._headers, self._url = {}, b""

    def on_url(self, part):
        self._url += part

    def on_header(self, name, value):
        add_pair(self._headers, name.decode().lower(), value.decode("latin-1"))

    def on_headers_complete(self):
        parser = self._parser
        name = (
            (parser.get_method() + b" " + self._url).decode() if self._as_requests else parser.get_status_code()
        )
        self.messages.append([str(name), self._headers, b""])
        self._headers = {}  # for trailers

    def on_body(self, part):
        self.messages[-1][2] += part


@SIDES
def test_it_finds_the_messages_that_llhttp_finds(generate, asked):
    for seed in SEEDS:
        data = generate(random.Random(seed))

        found = [
            [each.operation, each.fields["headers"], each.body] for each in read([data], asked=asked).messages
        ]

        assert found == Llhttp(data, as_requests=asked is None).messages != [], seed


@SIDES
def test_any_split_gives_the_same_messages_and_passes_every_byte(generate, asked):
    for seed in SEEDS:
        data = generate(rng := random.Random(seed))
        whole = read([data], asked=asked)

        assert (whole.passed_on, whole.unreadable) == (data, None), seed
        for pieces in splits(data, rng):
            assert read(pieces, asked=asked) == whole, seed


def damaged(data, rng):
    for _ in range(rng.randint(1, 4)):
        at = rng.randrange(len(data))
        odd = [b"\n", b"\r", b"-1", b"\xb2", b"9" * 30, b"%", b"?a=%ff&", b":", b"\nContent-Encoding: gzip\r\n"]
        data = data[:at] + rng.choice([*odd, rng.randbytes(2)]) + data[at + rng.choice([0, 1, 5, 10_000]) :]
    return b"\n" + data


@SIDES
@pytest.mark.parametrize("seeds", [1_000, pytest.param(100_000, marks=pytest.mark.soak)])
def test_damaged_bytes_raise_nothing_and_only_an_unfinished_request_is_kept_back(generate, asked, seeds):
    outcomes = set()
    for seed in range(seeds):
        data = damaged(generate(rng := random.Random(seed)), rng)
        whole, split = read([data], asked=asked), read(next(splits(data, rng)), asked=asked)

        assert whole.messages == split.messages, seed
        for found in (whole, split):
            assert data.startswith(found.passed_on), seed
            assert found.passed_on == data or not (asked or found.unreadable), seed
        outcomes.add(bool(whole.unreadable))

    assert outcomes == {True, False}


@pytest.mark.parametrize(
    ("data", "reason"),
    [
        (b"\x16\x03\x01\x02\x00", "seems to be TLS"),
        (b"*1\r\n$4\r\nPING\r\n", "not HTTP"),
        (b"\0\0\0\x08", "not HTTP"),
        (b"GET / HTTP/1.1\r\nX: " + b"a" * MAX_HEAD, "over the limit of 64 KiB"),
        (b"POST / HTTP/1.1\r\nContent-Length: 1\r\nContent-Length: 2\r\n\r\n", "not one number"),
        (b"POST / HTTP/1.1\r\nTransfer-Encoding: gzip\r\n\r\n", "does not end with `chunked`"),
        (b"POST / HTTP/1.1\r\nTransfer-Encoding: chunked\r\n\r\n1\r\nab\r\n", "longer than it says"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_is_not_http_is_named_and_passed_on_without_waiting_for_more(data, reason):
    unreadable, passed = HttpCodec().from_caller(data)

    assert (reason in str(unreadable), passed) == (True, Passed(data))


def test_a_greeting_is_passed_on_without_waiting_for_its_line_to_end():
    unreadable, passed = HttpCodec().from_callee(b"login")

    assert (type(unreadable), passed) == (Unreadable, Passed(b"login"))


def test_only_the_continue_that_the_proxy_has_given_is_kept_from_the_caller():
    go_on, expecting = b"HTTP/1.1 100 Continue\r\n\r\n", b"PUT / HTTP/1.1\r\nExpect: 100-continue\r\n\r\n"

    assert read([expecting]).answered == go_on
    assert read([go_on + OK], asked=[expecting]).passed_on == OK
    assert read([go_on + OK], asked=[GET]).passed_on == go_on + OK


def test_a_reply_to_nothing_may_last_until_the_close():
    notice = b"HTTP/1.0 408 Request Timeout\r\n\r\n<h1>Idle</h1>\n"

    assert read([notice], asked=[]) == Read(passed_on=notice)


@pytest.mark.parametrize(
    ("coding", "content", "body", "unread"),
    [
        ("gzip", gzip.compress(b"a") + gzip.compress(b"b"), b"ab", None),
        ("deflate", zlib.compress(b"ab"), b"ab", None),
        ("deflate", zlib.compress(b"ab", wbits=-15), b"ab", None),
        ("deflate, gzip", gzip.compress(zlib.compress(b"ab")), b"ab", None),
        ("gzip", gzip.compress(b"ab")[:-4], b"", "it is not valid `gzip`"),
        ("gzip", gzip.compress(bytes(MAX_RECORDED_BODY + 1)), b"", "it is over the limit of 64 KiB"),
        ("br", b"\x8b\x00\x80ab\x03", b"", "it is encoded as `br`"),
    ],
    ids=range(7),
)
def test_a_body_is_decoded_or_else_unread(coding, content, body, unread):
    head = f"HTTP/1.1 200 OK\r\nContent-Encoding: {coding}\r\n\r\n".encode()

    (reply,) = read([head + content], asked=[GET]).messages

    assert (reply.body, reply.unread, reply.size) == (body, unread, len(content))
