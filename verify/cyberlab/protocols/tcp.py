"""Any protocol over TCP. An exchange is the caller's turn to speak, and the callee's answer to it.

Where a turn is cut into packets depends on chance. So only its first bytes can meet a fault, and each further
piece of it, in either direction, is recorded as a routine exchange named `more`.
"""

from cyberlab.model.messages import Message
from cyberlab.protocols.base import Codec, Protocol, Push, Reading, Reply, Request, Stream

_NOTHING = Message("answer", {"result": "answer"})


class TcpCodec(Codec):
    def __init__(self) -> None:
        self._caller_has_the_turn = False
        super().__init__()

    def read_caller(self, stream: Stream) -> Reading[None]:
        while True:
            data = yield from stream.some()
            continues, self._caller_has_the_turn = self._caller_has_the_turn, True
            message = Message("more" if continues else "turn", {}, data, len(data))
            yield Request(stream.take(), message, continues=continues)

    def read_callee(self, stream: Stream) -> Reading[None]:
        while True:
            data = yield from stream.some()
            answer, self._caller_has_the_turn = Message("answer", {"result": "answer"}, data, len(data)), False
            if not self.waiting:
                yield Push(stream.take(), Message("more", {}), answer, continues=True)
                continue
            first, *rest = self.waiting
            self.waiting.clear()
            yield Reply(first, stream.take(), answer)
            for request in rest:
                yield Reply(request, b"", _NOTHING)


PROTOCOL = Protocol("tcp", TcpCodec)
