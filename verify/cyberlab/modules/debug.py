"""`debug`: show a message, or an expression's value."""

import json
from typing import Any

from cyberlab.lab.messages import Shape
from cyberlab.modules.base import Invocation, Module, Result
from cyberlab.playbook.document import Node
from cyberlab.playbook.shapes import Conditions, Context, Templated


class Debug(Shape):
    msg: Templated[Any] | None = None
    """A value to show."""
    var: Conditions | None = None
    """Expressions to show, with their values."""


class DebugModule(Module[Debug]):
    name = "debug"
    arguments = Debug

    def read(self, node: Node, context: Context) -> Debug:
        arguments = super().read(node, context)
        if (arguments.msg is None) == (arguments.var is None):
            raise node.error("`debug` takes either `msg` or `var`")
        return arguments

    async def run(self, arguments: Debug, invocation: Invocation) -> Result:
        scope = invocation.scope
        value = (
            arguments.msg.render(scope)
            if arguments.msg
            else {v.text: v.render(scope) for v in arguments.var or ()}
        )
        invocation.says = value if isinstance(value, str) else json.dumps(value, indent=2, ensure_ascii=False)
        return {}
