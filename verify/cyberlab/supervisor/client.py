"""The playbook's own requests. They cross the proxy like any other, on the links `client->SERVICE`."""

import asyncio

from cyberlab.model.messages import MAX_BUFFERED_BODY, Message
from cyberlab.protocols.http.codec import HttpCodec, whole_request
from cyberlab.proxy.connection import Connection
from cyberlab.proxy.flight import Link
from cyberlab.proxy.proxy import Proxy
from cyberlab.rpc.calls import HttpOutcome, SendHttp
from cyberlab.runtimes.base import Service

_IDLE_SECONDS = 0.25
"""No server closes an idle connection this soon, so reusing one cannot race with that."""


class _Playbook:
    """The caller's side of such a connection. It takes its replies as messages, so their bytes go nowhere."""

    def write(self, data: bytes) -> bool:
        return True

    def close(self) -> None:
        pass


class Client:
    def __init__(self, proxy: Proxy) -> None:
        self._proxy = proxy
        self._idle: dict[str, Connection] = {}
        self._closing: asyncio.TimerHandle | None = None

    async def send(self, call: SendHttp, service: Service) -> HttpOutcome:
        loop, connection = asyncio.get_running_loop(), self._connection_to(service)
        returned: asyncio.Future[HttpOutcome] = loop.create_future()

        def on_return(exchange: int, reply: Message | None, error: str) -> None:
            if not returned.done():
                is_whole = reply is not None and reply.complete
                returned.set_result(
                    HttpOutcome(exchange, reply, None) if is_whole else HttpOutcome(exchange, None, error)
                )

        connection.polled, connection.caller.on_return = call.polled, on_return
        connection.submit(whole_request(call.request))
        timeout = loop.call_later(call.timeout, connection.caller_gave_up)
        try:
            outcome = await returned
        finally:
            timeout.cancel()
        is_reusable = connection.is_reusable and not connection.protocol.has_sessions
        if outcome.reply and is_reusable and service.name not in self._idle:
            self._idle[service.name] = connection
            self._closing = self._closing or loop.call_later(_IDLE_SECONDS, self.disconnect)
        else:
            connection.caller_gave_up()
        return outcome

    def disconnect(self) -> None:
        """Close the idle connections, as when a service goes down."""
        if self._closing:
            self._closing.cancel()
            self._closing = None
        while self._idle:
            self._idle.popitem()[1].close()

    def _connection_to(self, service: Service) -> Connection:
        if (idle := self._idle.pop(service.name, None)) and idle.is_reusable:
            return idle
        return self._proxy.track(
            Connection(self._proxy, Link(None, service), HttpCodec(MAX_BUFFERED_BODY), _Playbook())
        )
