"""A protocol of lines, with sessions: each line from the caller is answered by one from the callee."""

from cyberlab.model.messages import Message
from cyberlab.protocols.base import Codec, Protocol, Reply, Request


class Lines(Codec):
    def read_caller(self, stream):
        while True:
            line = yield from stream.until(b"\n")
            yield Request(stream.take(), Message(line.split()[0].decode(), {}, line))

    def read_callee(self, stream):
        while True:
            line = yield from stream.until(b"\n")
            yield Reply(self.waiting.popleft(), stream.take(), Message("reply", {}, line))


PROTOCOL = Protocol("lines", Lines)
