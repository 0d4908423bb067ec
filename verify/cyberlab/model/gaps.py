"""The gaps in what a run saw or did. Each keeps a verdict from being `passed`, and comes with its remedy."""

from collections.abc import Iterator
from typing import Literal

from msgspec import Struct

from cyberlab.model import events as e
from cyberlab.model.history import History
from cyberlab.model.types import is_clients, is_disk, link_name


class Gap(Struct, frozen=True):
    kind: Literal["direct", "idle", "unread", "late_write", "ineffective"]
    link: str | None
    """None if it holds whichever links are explored."""
    problem: str
    remedy: str

    def __str__(self) -> str:
        return f"{self.problem}\n{self.remedy}"


def direct(link: str) -> Gap:
    caller, callee = link.split("->")
    way = (
        f"an `http` task or `links['{link}']`"
        if is_clients(link)
        else f"`link('{callee}')` in the entry of {caller}"
    )
    problem = f"{caller} has the direct address of {callee}, so their traffic can pass unseen"
    return Gap("direct", link, problem, f"Use {way}, {_or_leave_out(link)}")


def idle(link: str) -> Gap:
    remedy = f"Check that the caller uses the link's address, {_or_leave_out(link)}"
    return Gap("idle", link, f"the link {link} carried nothing in any run", remedy)


def uncalled(stand_in: str) -> Gap:
    link = link_name("*", stand_in)
    remedy = f"Check that its callers follow HTTPS_PROXY and trust `lab_ca`, {_or_leave_out(link)}"
    return Gap("idle", link, f"nothing called the stand-in {stand_in} in any run", remedy)


def unread(event: e.UnreadTraffic) -> Gap:
    if is_disk(event.link):
        problem = f"the calls on {event.link} could not be followed: {event.reason}"
        return Gap(
            "unread", event.link, problem, f"Run a build that can be traced, {_or_leave_out(event.link)}"
        )
    problem = f"traffic on {event.link} could not be read: {event.reason}"
    return Gap(
        "unread",
        event.link,
        problem,
        f"Have the caller speak the callee's `protocol`, {_or_leave_out(event.link)}",
    )


def ineffective(history: History) -> Iterator[Gap]:
    """Find the faults that did not do what their names say."""
    for fault in history.of(e.FaultEvent):
        if fault.state == "ineffective":
            problem = f"{fault.do} on {fault.link} did not take effect: {fault.reason}"
            yield Gap("ineffective", None, problem, "Aim the fault at a request on which it can act.")
    for service in history.of(e.ServiceEvent):
        if service.state == "survived":
            problem = f"{service.name} still answered after it was killed, stopped or paused"
            remedy = "Start the server itself in its `command`, not a client that has it started elsewhere."
            yield Gap("ineffective", None, problem, remedy)
    yield from (unfollowed(loss) for loss in history.of(e.PowerLost) if loss.reason)


def unfollowed(loss: e.PowerLost) -> Gap:
    remedy = "Have it keep its state in its `data_dir`, and let nothing else write there."
    return Gap("ineffective", None, e.loss_of(loss.name, loss.lost, loss.reason), remedy)


def late_writes(history: History) -> Iterator[Gap]:
    """Find the writes that services began after the faults had ended, and that no fault could meet."""
    for exchange in history.exchanges():
        sent = exchange.sent
        if exchange.phase in ("invariants", "evidence") and sent.writes and sent.is_a_services_own:
            problem = f"a write began on {sent.link} after the faults had ended"
            remedy = (
                "Wait for that work with `settle`, raise `explore.retry_wait`, or list it in `explore.ignore`."
            )
            yield Gap("late_write", sent.link, problem, remedy)


def _or_leave_out(link: str) -> str:
    return f'or leave it out with "!{link}" in `explore.links`.'
