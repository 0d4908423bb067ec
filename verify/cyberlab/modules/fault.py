"""`fault`: arm one, wait until it has fired, or release what it holds."""

from cyberlab.lab import faults
from cyberlab.lab.messages import Fault, Release, Wait
from cyberlab.modules.base import Invocation, Module, Result, written
from cyberlab.playbook.document import Node
from cyberlab.playbook.shapes import Context, Templated, mapping
from cyberlab.playbook.template import EvaluationError
from cyberlab.playbook.values import Invalid

Arguments = Templated[Fault | Wait | Release]


class FaultModule(Module[Arguments]):
    name = "fault"
    arguments = Arguments

    def read(self, node: Node, context: Context) -> Arguments:
        keys = mapping(node)
        arguments: Arguments = Templated(
            Wait if "wait" in keys else Release if "release" in keys else Fault, node, context
        )
        do = arguments.raw.get("do")
        if do in faults.KINDS and (problem := faults.objection(do, arguments.raw)):
            raise node.error(problem)
        return arguments

    def summary(self, arguments: Arguments) -> str:
        for verb, words in (("wait", "Wait for"), ("release", "Release")):
            if verb in arguments.raw:
                return f"{words} {written(arguments, verb)}"
        return f"Arm {written(arguments, 'do')} on {written(arguments, 'link')}"

    async def run(self, arguments: Arguments, invocation: Invocation) -> Result:
        call = arguments.render(invocation.scope)
        if not isinstance(call, Fault):
            await invocation.session.call(call, call.timeout if isinstance(call, Wait) else 0)
            return {}
        try:
            call.link = invocation.session.link_named(call.link)
        except Invalid as error:
            raise EvaluationError(arguments.node.value["link"].where, error) from None
        return {"id": await invocation.session.call(call)}
