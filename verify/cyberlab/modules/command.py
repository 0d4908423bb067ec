"""`command`: run a program inside the lab. There is no shell, so each argument stays one piece of text."""

from cyberlab.lab.messages import Command
from cyberlab.matching import json_in
from cyberlab.modules.base import Invocation, Module, Result
from cyberlab.playbook.document import Node
from cyberlab.playbook.shapes import Context, Templated


class CommandModule(Module[Templated[Command]]):
    name = "command"
    arguments = Templated[Command]
    result = ("rc", "stdout", "stderr", "json", "error")

    def read(self, node: Node, context: Context) -> Templated[Command]:
        if not node.height:
            raise node.error(
                "a command is a list of its arguments", "Write `command: [program, argument, ...]`."
            )
        return super().read(node.with_value({"argv": node}) if isinstance(node.value, list) else node, context)

    def summary(self, arguments: Templated[Command]) -> str:
        argv = arguments.node.value["argv"]
        return f"Run {argv.value[0].text if argv.height else argv.text}"

    async def run(self, arguments: Templated[Command], invocation: Invocation) -> Result:
        command = arguments.render(invocation.scope)
        invocation.session.keep_off_command_line(command.argv, invocation.where)
        result: Result = await invocation.session.call(command, command.timeout)
        error = None
        if result["rc"] is None:
            error = f"{command.argv[0]} was killed after {command.timeout:g} s"
        elif result["rc"]:
            last_lines = "\n".join(result["stderr"].split("\n")[-20:])
            error = f"{command.argv[0]} exited with {result['rc']}\n{last_lines}".strip()
        return invocation.checked(result | {"json": json_in(result["stdout"]), "error": error})
