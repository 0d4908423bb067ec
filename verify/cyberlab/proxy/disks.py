"""A watched disk as a link, such as `db->disk`, on which each sync, rename or removal is an exchange.

So faults find a crash point, exploration names it and reports draw it as they do any request.
"""

from cyberlab.model.faults import Fault, Step
from cyberlab.model.types import disk_link
from cyberlab.proxy.flight import Flights, InFlightRequest, Link
from cyberlab.runtimes.base import Service


class DiskLink(Link):
    def __init__(self, service: Service) -> None:
        super().__init__(service, service)
        self.name = disk_link(service.name)


async def strike(flights: Flights, fault: Fault, point: InFlightRequest) -> None:
    """Kill a service that is stopped before a call, which it then never makes."""
    service = point.link.callee
    try:
        await (service.lose_power() if Step.POWER_OFF_CALLER in fault.steps else service.kill())
    finally:
        flights.in_faults.discard(point)
        flights.changed(point)
