"""The supervisor's handle on the container engine. It cannot reach one, so it sends orders to the runner."""

import asyncio
from collections.abc import Callable
from itertools import count
from typing import Any

import msgspec

from cyberlab.model.errors import CouldNotRun
from cyberlab.rpc.calls import Obeyed, Wrote
from cyberlab.rpc.orders import Order
from cyberlab.rpc.stream import R


class Engine:
    def __init__(self, send: Callable[[int, Order[Any]], None]) -> None:
        self.sinks: dict[str, Callable[[bytes], None]] = {}
        """Where each container's output goes."""
        self._send = send
        self._ids = count()
        self._waiting: dict[int, tuple[type[Any], asyncio.Future[Any]]] = {}

    def ask(self, order: Order[R]) -> asyncio.Future[R]:
        """The order is on its way when this returns, whether or not anyone awaits its result."""
        number, result = next(self._ids), asyncio.get_running_loop().create_future()
        self._waiting[number] = order.result_type(), result
        self._send(number, order)
        return result

    def hear(self, news: Obeyed | Wrote) -> None:
        if isinstance(news, Wrote):
            self.sinks[news.container](news.output)
            return
        kind, result = self._waiting.pop(news.id)
        if result.cancelled():
            return
        if news.error is None:
            result.set_result(msgspec.msgpack.decode(news.result, type=kind))
        else:
            result.set_exception(CouldNotRun(news.error))
