"""`http`: one request to one of the lab's services."""

import msgspec

from cyberlab.lab.messages import Http, HttpResult
from cyberlab.modules.base import Invocation, Module, Result, written
from cyberlab.playbook.shapes import Templated
from cyberlab.trace import message_view


class HttpModule(Module[Templated[Http]]):
    name = "http"
    arguments = Templated[Http]
    result = ("status", "headers", "json", "text", "error")

    def summary(self, arguments: Templated[Http]) -> str:
        return f"{written(arguments, 'method') or 'GET'} {written(arguments, 'service', 'path')}"

    async def run(self, arguments: Templated[Http], invocation: Invocation) -> Result:
        request = arguments.render(invocation.scope)
        result = msgspec.convert(await invocation.session.call(request, request.timeout), HttpResult)
        if invocation.no_log:
            invocation.session.hidden.add(result.exchange)
        return (message_view(result.reply) if result.reply else dict.fromkeys(self.result)) | {
            "error": result.error
        }
