"""`file`: read, write, copy, cut or remove what a service has stored."""

from cyberlab.lab.messages import File
from cyberlab.matching import json_in
from cyberlab.modules.base import Invocation, Module, Result, written
from cyberlab.playbook.shapes import Templated


class FileModule(Module[Templated[File]]):
    name = "file"
    arguments = Templated[File]
    result = ("exists", "size", "sha256", "text", "json", "files")

    def summary(self, arguments: Templated[File]) -> str:
        return f"File {written(arguments, 'service', 'path', 'state')}"

    async def run(self, arguments: Templated[File], invocation: Invocation) -> Result:
        result: Result = await invocation.session.call(arguments.render(invocation.scope))
        return result | {"json": json_in(result["text"])}
