"""The HTTP/2, gRPC, WebSocket and AMQP codecs, without sockets. Other libraries write what they are to read."""

import gzip
import random

import hpack
import msgspec
import pytest
from hyperframe import frame as h2
from pamqp import body, commands, frame, header, heartbeat
from wsproto.extensions import PerMessageDeflate
from wsproto.frame_protocol import FrameProtocol

from cyberlab.model.messages import Message
from cyberlab.protocols.http import protobuf
from tests.cyberlab.protocols.talks import damaged, follow, said

PREFACE = b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n"
SETTINGS = h2.SettingsFrame().serialize()


def http2():
    caller, callee = hpack.Encoder(), hpack.Encoder()

    def head(side, stream, fields, *flags):
        block = side.encode(fields)
        opening = h2.HeadersFrame(stream, block[:3], flags=[*flags, "PADDED"], pad_length=2)
        return opening.serialize() + h2.ContinuationFrame(stream, block[3:], flags=["END_HEADERS"]).serialize()

    def data(stream, content, *flags):
        return h2.DataFrame(stream, content, flags=flags).serialize()

    def call(stream, method, **more):
        return head(
            caller, stream, {":method": "POST", ":path": method, "content-type": "application/grpc", **more}
        )

    def message(content, compressed=0):
        return bytes([compressed, 0, 0, 0, len(content)]) + content

    def ok(stream):
        return head(callee, stream, {":status": "200"})

    def done(stream, status="0"):
        return head(callee, stream, {"grpc-status": status}, "END_STREAM")

    poll, a, b = "/temporal.WorkflowService/PollActivityTaskQueue", message(b"\n\x01a"), message(b"\n\x01b")
    post = {":method": "POST", ":path": "/jobs?n=1", "content-length": "2"}
    return [
        (PREFACE + SETTINGS, SETTINGS, []),
        (
            head(caller, 1, post)
            + head(caller, 3, {":method": "GET", ":path": "/"}, "END_STREAM")
            + data(1, b"hi", "END_STREAM"),
            ok(3) + ok(1) + data(1, b"one", "END_STREAM") + data(3, b"three", "END_STREAM"),
            [("POST /jobs", b"hi", "200", b"one"), ("GET /", b"", "200", b"three")],
        ),
        (
            call(5, "/shop.Bank/Pay", **{"grpc-encoding": "gzip"})
            + data(5, message(gzip.compress(b"\x08\x07"), 1), "END_STREAM"),
            ok(5) + done(5, "14"),
            [("Bank/Pay", b'{"1":7}', "UNAVAILABLE", b"")],
        ),
        (
            call(7, "/shop.Bank/Chat") + data(7, a[:2]) + data(7, a[2:]) + data(7, b),
            ok(7) + data(7, a + b) + done(7),
            [
                ("Bank/Chat message", b'{"1":"b"}', None, None),
                ("Bank/Chat event", b"", "MESSAGE", b'{"1":"b"}'),
                ("Bank/Chat", b'{"1":"a"}', "OK", b'{"1":"a"}'),
            ],
        ),
        (call(9, poll) + data(9, a, "END_STREAM"), ok(9) + data(9, message(b"")) + done(9), []),
        (
            call(11, poll) + data(11, a, "END_STREAM"),
            ok(11) + data(11, b) + done(11),
            [("WorkflowService/PollActivityTaskQueue", b'{"1":"a"}', "MESSAGE", b'{"1":"b"}')],
        ),
        (
            head(caller, 13, {":method": "PUT", ":path": "/early"}),
            head(callee, 13, {":status": "413"}, "END_STREAM"),
            [("PUT /early", b"", "413", b"")],
        ),
        (
            head(caller, 15, {":method": "PUT", ":path": "/left"})
            + data(15, b"x")
            + h2.RstStreamFrame(15).serialize(),
            h2.PingFrame().serialize(),
            [("PUT /left", b"x", None, None)],
        ),
    ]


def websocket():
    def side(*, client):
        (deflate := PerMessageDeflate()).finalize("permessage-deflate")
        return FrameProtocol(client, [deflate])

    caller, callee = side(client=True), side(client=False)
    upgrade = b"Upgrade: websocket\r\nSec-WebSocket-Extensions: permessage-deflate\r\n\r\n"
    return [
        (b"GET /ws HTTP/1.1\r\n" + upgrade, b"HTTP/1.1 101 OK\r\n" + upgrade, [("GET /ws", b"", "101", b"")]),
        (
            bytes(
                caller.send_data("one ", fin=False)
                + caller.ping()
                + caller.send_data("two")
                + caller.send_data("one two")
            ),
            bytes(callee.pong() + callee.send_data(bytes(range(200)))),
            [*[("SEND /ws", b"one two", None, None)] * 2, ("RECEIVE /ws", b"", "MESSAGE", bytes(range(200)))],
        ),
    ]


def amqp():
    def on(channel, *parts):
        return b"".join(frame.marshal(part, channel) for part in parts)

    def content(method, *pieces):
        properties = commands.Basic.Properties(headers={"try": [1, {"a": 2.5}]})
        return (
            method,
            header.ContentHeader(0, sum(map(len, pieces)), properties),
            *map(body.ContentBody, pieces),
        )

    basic, publish = commands.Basic, commands.Basic.Publish(routing_key="jobs")
    return [
        (
            b"AMQP\0\0\x09\x01" + on(0, commands.Connection.StartOk(response="\0a\0b")),
            on(0, heartbeat.Heartbeat()),
            [],
        ),
        (on(1, commands.Channel.Open(), *content(publish)), b"", [("basic.publish jobs", b"", None, None)]),
        (
            on(
                1,
                commands.Confirm.Select(),
                *content(publish, b"o", b"ne"),
                *content(publish, b"two"),
                *content(publish, b"3"),
            ),
            on(1, basic.Nack(3), basic.Ack(2, multiple=True)),
            [
                ("basic.publish jobs", sent, result, None)
                for sent, result in [(b"3", "basic.nack"), (b"one", "basic.ack"), (b"two", "basic.ack")]
            ],
        ),
        (on(2, basic.Get(queue="jobs")), on(2, basic.GetEmpty()), []),
        (
            on(2, basic.Get(queue="jobs")),
            on(2, *content(basic.GetOk(1, False, "", "other", 0), b"one")),
            [("basic.get jobs", b"", "basic.get-ok", b"one")],
        ),
        (
            on(2, basic.Ack(1), commands.Queue.Purge(queue="gone")),
            on(2, commands.Channel.Close(404, "NOT_FOUND", 50, 30)),
            [
                ("basic.ack", b'{"delivery_tag":1,"multiple":false}', None, None),
                ("queue.purge gone", b'{"queue":"gone","nowait":false}', "channel.close", None),
            ],
        ),
    ]


TALKS = {"http2": ("http", http2()), "websocket": ("http", websocket()), "amqp": ("amqp", amqp())}


@pytest.mark.parametrize("name", TALKS)
def test_the_same_exchanges_are_found_however_the_bytes_are_split(name):
    protocol, talk = TALKS[name]
    expected = [each for _, _, exchanges in talk for each in exchanges]
    for seed in range(50):
        passed, exchanges = follow(protocol, talk, random.Random(seed))

        assert passed == said(talk)
        assert [
            (
                asked.operation,
                asked.body,
                got and got.fields.get("result", got.operation),
                None if content is None else got.body,
            )
            for (asked, got), (*_, content) in zip(exchanges, expected, strict=True)
        ] == expected


@pytest.mark.parametrize("name", TALKS)
@pytest.mark.parametrize("examples", [300, pytest.param(20_000, marks=pytest.mark.soak)])
def test_damaged_bytes_still_pass_unchanged(name, examples):
    protocol, talk = TALKS[name]
    for seed in range(examples):
        turns = damaged(talk, rng := random.Random(seed))

        passed, exchanges = follow(protocol, turns, rng)

        assert passed == said(turns), seed
        for message in (each for exchange in exchanges or () for each in exchange if each):
            assert msgspec.msgpack.decode(msgspec.msgpack.encode(message), type=Message) == message


@pytest.mark.parametrize(
    ("data", "shown"),
    [
        (b"", {}),
        (b"\x08\x96\x01\x12\x02hi\x12\x02\x08\x01", {"1": 150, "2": ["hi", {"1": 1}]}),
        (b"\x0a\x02\xff\xff\x15\x01\0\0\0", {"1": "\\xffff", "2": 1}),
        (b'{"as": "JSON"}', '{"as": "JSON"}'),
    ],
)
def test_a_protocol_buffer_is_shown_by_its_field_numbers(data, shown):
    assert protobuf.shown(data) == shown
