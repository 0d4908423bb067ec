"""The stream between the runner and the supervisor, cut anywhere and damaged anywhere."""

import asyncio

import msgspec
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from cyberlab.model import events
from cyberlab.model.errors import CouldNotRun
from cyberlab.model.faults import Fault
from cyberlab.model.match import Match
from cyberlab.model.messages import Message
from cyberlab.rpc import calls as m
from cyberlab.rpc.stream import frame, frames

BODY = Message("200", {"status": 200, "headers": {"a": ["b", "c"]}}, b"{}", 2)
SENT = {
    m.Request: [
        m.Request(1, m.SendHttp("web", b"GET /", 1.0, False)),
        m.Request(2, m.Arm(Fault("a->b", "hold", times=2, match=Match(json={"a": [1]})))),
    ],
    m.Report: [
        m.Report([events.Sent(0.5, 1, "a->b", 1, BODY), events.Answered(0.6, 1, 1, BODY)], None),
        m.Report([events.ServiceEvent(1.0, "web", "killed")], m.Response(1, msgspec.Raw(b"\x90"))),
    ],
}


def received(data, kind):
    async def read():
        reader = asyncio.StreamReader()
        reader.feed_data(data)
        reader.feed_eof()
        return [message async for message in frames(reader, kind)]

    return asyncio.run(read())


@pytest.mark.parametrize("kind", SENT)
def test_a_stream_that_is_cut_gives_the_whole_messages_before_the_cut(kind):
    first, second = map(frame, SENT[kind])
    data = first + second

    for cut in range(len(data) + 1):
        assert received(data[:cut], kind) == SENT[kind][: (cut >= len(first)) + (cut == len(data))]


@pytest.mark.parametrize("data", [b"Traceback (most recent", (100_000).to_bytes(4) + b"\x91" * 100_000])
def test_what_is_no_frame_is_refused_at_once(data):
    with pytest.raises(CouldNotRun, match="stream is damaged"):
        received(data, m.Report)


@pytest.mark.parametrize("examples", [300, pytest.param(50_000, marks=pytest.mark.soak)])
def test_a_damaged_stream_gives_typed_messages_or_a_refusal(examples):
    @settings(max_examples=examples)
    @given(st.sampled_from(list(SENT)), st.dictionaries(st.integers(0, 400), st.integers(0, 255), max_size=4))
    def fuzz(kind, edits):
        data = bytearray(b"".join(map(frame, SENT[kind])))
        for place, byte in edits.items():
            data[place % len(data)] = byte
        try:
            outcome = all(isinstance(message, kind) for message in received(bytes(data), kind))
        except CouldNotRun as error:
            outcome = "stream is damaged" in str(error)
        assert outcome

    fuzz()
