"""`sql`: read or damage a service's SQLite database."""

from cyberlab.lab.messages import Sql
from cyberlab.modules.base import Invocation, Module, Result, written
from cyberlab.playbook.shapes import Templated


class SqlModule(Module[Templated[Sql]]):
    name = "sql"
    arguments = Templated[Sql]
    result = ("rows", "changed", "error")

    def summary(self, arguments: Templated[Sql]) -> str:
        return f"SQL on {written(arguments, 'service', 'db')}"

    async def run(self, arguments: Templated[Sql], invocation: Invocation) -> Result:
        return invocation.checked(await invocation.session.call(arguments.render(invocation.scope)))
