"""The playbook's own requests. They cross the switchboard like any other, on the links `client->SERVICE`."""

import asyncio
from urllib.parse import quote, urlencode

import msgspec

from cyberlab.errors import CouldNotRun
from cyberlab.lab import wire
from cyberlab.lab.faults import Answer
from cyberlab.lab.messages import CLIENT, Http, HttpResult
from cyberlab.lab.service import Service
from cyberlab.lab.switchboard import Switchboard

_LEGAL_IN_A_TARGET = "/?&=%:@!$'()*+,;"


def compose(call: Http, service: Service) -> wire.Message:
    if not call.path.startswith("/"):
        raise CouldNotRun(f"`path` must start with a slash, and {call.path!r} does not")
    if call.json is not msgspec.UNSET and call.body is not None:
        raise CouldNotRun("give `json` or `body`, not both")
    method, target = call.method.upper(), quote(call.path, _LEGAL_IN_A_TARGET)
    if query := {name: value for name, value in call.query.items() if value is not None}:
        target += ("&" if "?" in target else "?") + urlencode(query, doseq=True)
    headers = {"Host": f"127.0.0.1:{service.endpoint.port}"}
    if call.bearer is not None:
        headers["Authorization"] = f"Bearer {call.bearer}"
    if call.json is not msgspec.UNSET:
        headers["Content-Type"], body = "application/json", msgspec.json.encode(call.json)
    else:
        body = (call.body or "").encode()
    headers |= {name: value for name, value in call.headers.items() if value is not None}
    return wire.request(method, target, headers, body if body or method in ("POST", "PUT", "PATCH") else None)


class Client:
    def __init__(self, switchboard: Switchboard) -> None:
        self._switchboard = switchboard
        self._faulted: set[asyncio.Task[Answer]] = set()

    async def send(self, call: Http, service: Service, *, polling: bool = False) -> HttpResult:
        passage, armed = self._switchboard.admit(CLIENT, service.name, compose(call, service), polling=polling)
        number = passage.exchange.number
        try:
            async with asyncio.timeout(call.timeout):
                if armed is None:
                    answer = await self._switchboard.carry(passage, None)
                else:  # a held request goes on after its caller has given up
                    carrying = asyncio.create_task(self._switchboard.carry(passage, armed))
                    self._faulted.add(carrying)
                    carrying.add_done_callback(self._faulted.discard)
                    answer = await asyncio.shield(carrying)
        except TimeoutError:
            passage.end(None)
            return HttpResult(number, None, "timeout")
        if answer is None or answer.size < _promised(answer, passage.request.method):
            return HttpResult(number, None, passage.error)
        return HttpResult(number, answer.record(wire.MAX_BUFFERED), None)

    def close(self) -> None:
        for carrying in self._faulted:
            carrying.cancel()


def _promised(answer: wire.Message, method: str) -> int:
    """The length that a stand-in reply claims, when it is cut off on purpose."""
    length = answer.headers.get("content-length", "")
    return int(length) if answer.ends_with_close and length.isdecimal() and method != "HEAD" else 0
