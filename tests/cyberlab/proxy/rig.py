"""A proxy with one link, in a thread, so that a test can play both of its ends on blocking sockets."""

import asyncio
import inspect
import socket
import threading
import time
from contextlib import ExitStack
from types import SimpleNamespace

import msgspec

from cyberlab.model.events import FaultEvent
from cyberlab.model.faults import Fault
from cyberlab.model.history import History
from cyberlab.proxy.flight import Link
from cyberlab.proxy.proxy import Proxy
from cyberlab.runtimes.ports import Ports
from tests.support import eventually

TIMEOUT = 10


class End:
    def __init__(self, connection):
        connection.settimeout(TIMEOUT)
        self.socket = connection
        self.send = connection.sendall

    def gets(self, expected):
        got = b""
        while len(got) < len(expected) and (more := self.socket.recv(len(expected) - len(got))):
            got += more
        assert got == expected
        return self

    def gets_the_close(self):
        assert self.socket.recv(100) == b""


class Rig(ExitStack):
    def __init__(self, protocol):
        super().__init__()
        self.history = History()
        self._listener = self.enter_context(socket.create_server(("127.0.0.1", 0)))
        self._listener.settimeout(TIMEOUT)
        self._loop = asyncio.new_event_loop()
        self.proxy = Proxy(SimpleNamespace(now=time.monotonic, record=self.history.append))
        self._loop.set_exception_handler(lambda _, context: self.proxy.flights.fail(context["exception"]))
        thread, ports = threading.Thread(target=self._loop.run_forever), Ports()
        thread.start()
        for last in (ports.release, self._loop.close, thread.join):
            self.callback(last)
        self.callback(self._loop.call_soon_threadsafe, self._loop.stop)
        self.callback(self.do, self.proxy.flights.check)
        self.callback(self.do, self.proxy.close)
        state = {"protocol": protocol, "tls": None, "is_up": True, "was_killed": False, "pause": 0}
        state["is_watched"] = False
        callee = SimpleNamespace(name="b", host="127.0.0.1", port=self._listener.getsockname()[1], **state)
        self._port = ports.reserve()
        self.do(self.proxy.open_link, Link(SimpleNamespace(name="a", **state), callee), self._port, None)

    def do(self, function, *arguments):
        """Call it in the proxy's thread."""

        async def call():
            result = function(*arguments)
            return await result if inspect.isawaitable(result) else result

        return asyncio.run_coroutine_threadsafe(call(), self._loop).result(TIMEOUT)

    def arm(self, do, **settings):
        return self.do(self.proxy.arm, msgspec.convert({"link": "a->b", "do": do, **settings}, Fault))

    def call(self, data):
        caller = End(self.enter_context(socket.create_connection(("127.0.0.1", self._port))))
        caller.send(data)
        return caller

    def accept(self):
        return End(self.enter_context(self._listener.accept()[0]))

    def exchanges(self, condition=bool):
        """Wait until the exchanges meet the condition."""
        return eventually(
            lambda: condition(found := self.do(self.history.exchanges)) and found, "them", TIMEOUT
        )

    def ended(self, count):
        return self.exchanges(lambda found: sum(each.ended is not None for each in found) == count)

    def ineffective(self):
        return [each.reason for each in self.do(self.history.of, FaultEvent) if each.state == "ineffective"]
