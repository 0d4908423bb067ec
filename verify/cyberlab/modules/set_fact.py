"""`set_fact`: set variables for the rest of the play."""

from cyberlab.modules.base import Invocation, Module, Result
from cyberlab.playbook.model import Variables


class SetFactModule(Module[Variables]):
    name = "set_fact"
    arguments = Variables

    def defines(self, arguments: Variables) -> Variables:
        return arguments

    def summary(self, arguments: Variables) -> str:
        return f"Set {', '.join(arguments)}"

    async def run(self, arguments: Variables, invocation: Invocation) -> Result:
        facts = {name: value.render(invocation.scope) for name, value in arguments.items()}
        invocation.session.variables |= facts
        return facts
