"""One file for each kind of task."""

from typing import Any

from cyberlab.modules import assertion, command, debug, fault, file, http, service, set_fact, sql
from cyberlab.modules.base import Module

MODULES: dict[str, Module[Any]] = {
    module.name: module
    for module in (
        http.HttpModule(),
        assertion.AssertModule(),
        fault.FaultModule(),
        service.ServiceModule(),
        sql.SqlModule(),
        file.FileModule(),
        command.CommandModule(),
        set_fact.SetFactModule(),
        debug.DebugModule(),
    )
}
