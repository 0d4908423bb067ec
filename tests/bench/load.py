"""Callers that go through propose, approve and execute over kept-alive connections."""

import asyncio
import json
from itertools import islice

from tests.cyberguard.services import PROPOSAL, SECRET, TOKENS

CALLERS = 16


class Caller:
    """As little client as HTTP needs, since it shares the cores with what it measures."""

    def __init__(self, services, name):
        self.port, self.streams = services.port[name], None
        self.headers = (
            f"Host: lab\r\nAuthorization: Bearer {SECRET[TOKENS[name]]}\r\n"
            f"X-Approval-Secret: {SECRET['APPROVAL_SECRET']}\r\n"
        )

    async def call(self, method, path, body=None):
        reader, writer = self.streams = self.streams or await asyncio.open_connection("127.0.0.1", self.port)
        data = b"" if body is None else json.dumps(body).encode()
        writer.write(
            f"{method} {path} HTTP/1.1\r\n{self.headers}Content-Length: {len(data)}\r\n\r\n".encode() + data
        )
        head = await asyncio.wait_for(reader.readuntil(b"\r\n\r\n"), 600)
        reply = await reader.readexactly(int(head.partition(b"Content-Length: ")[2].split()[0]))
        assert head.startswith(b"HTTP/1.1 200"), reply
        return json.loads(reply)

    async def approved(self, **changes):
        action = await self.call("POST", "/actions/propose", PROPOSAL | changes)
        approval = {"proposal_sha256": action["proposal_sha256"], "approver": "operator"}
        return await self.call("POST", f"/actions/{action['action_id']}/approve", approval)

    async def executed(self, **changes):
        action = await self.approved(**changes)
        action = await self.call("POST", f"/actions/{action['action_id']}/execute")
        assert action["status"] == "executed", action
        return action

    def close(self):
        if self.streams:
            self.streams[1].close()


def disable_accounts(services, numbers, count):
    """Disable the next `count` accounts, each once."""
    waiting = islice(numbers, count)

    async def work():
        caller = Caller(services, "executor")
        for n in waiting:
            await caller.executed(target=f"user-{n}", idempotency_key=f"key-{n}", incident_id=f"INC-{n}")
        caller.close()

    async def everyone():
        await asyncio.gather(*(work() for _ in range(CALLERS)))

    asyncio.run(everyone())
