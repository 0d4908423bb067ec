"""`service`: start, stop, kill or pause a service, change its settings, or fill its disk."""

from cyberlab.lab.messages import Control
from cyberlab.modules.base import Invocation, Module, Result, written
from cyberlab.playbook.document import Node
from cyberlab.playbook.shapes import Context, Templated, mapping
from cyberlab.playbook.template import render


class ServiceModule(Module[Templated[Control]]):
    name = "service"
    arguments = Templated[Control]
    result = ("running", "exit_code", "log", "error")
    service_key = "name"

    def read(self, node: Node, context: Context) -> Templated[Control]:
        mapping(node)
        arguments = super().read(node, context)
        if "env" in arguments.raw and "state" not in arguments.raw:
            raise node.error("settings are read at a start", "Add `state: restarted`.")
        return arguments

    def summary(self, arguments: Templated[Control]) -> str:
        disk = written(arguments, "disk")
        return f"Service {written(arguments, 'name', 'state')}{f', disk {disk}' if disk else ''}"

    async def run(self, arguments: Templated[Control], invocation: Invocation) -> Result:
        session, scope = invocation.session, invocation.scope
        order = await session.as_service(render(arguments.raw["name"], scope), scope, arguments.render)
        return invocation.checked(await session.call(order, session.patience))
