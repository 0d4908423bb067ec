"""`assert`: conditions that must hold."""

from cyberlab.lab.messages import Shape
from cyberlab.modules.base import Invocation, Module, Result
from cyberlab.playbook.expect import Mismatch, unmet
from cyberlab.playbook.shapes import Conditions, Templated


class Assert(Shape):
    that: Conditions
    """All must hold."""
    fail_msg: Templated[str] | None = None
    """Shown if one does not."""


class AssertModule(Module[Assert]):
    name = "assert"
    arguments = Assert
    checks = True

    def summary(self, arguments: Assert) -> str:
        return " ".join(arguments.that[0].text.split())

    async def run(self, arguments: Assert, invocation: Invocation) -> Result:
        invocation.mismatches = found = list(unmet(arguments.that, invocation.scope))
        if found and arguments.fail_msg:
            found.append(Mismatch(found[-1].where, arguments.fail_msg.render(invocation.scope)))
        return {}
