"""Classifies each request: whether it is routine, and which faults it could meet."""

from collections import Counter
from collections.abc import Sequence

from cyberlab.model.faults import Traits
from cyberlab.model.match import Traffic, is_among
from cyberlab.model.messages import Unread
from cyberlab.protocols.base import Request
from cyberlab.proxy.connection import Connection
from cyberlab.proxy.flight import Link
from cyberlab.proxy.sockets import Socket


def traits_of(connection: Connection, request: Request, counted: Counter[str], *, pushed: bool) -> Traits:
    """`counted` says how many exchanges the schedule has counted on each link."""
    link, traits = connection.link, connection.protocol.traits
    if pushed or request.is_one_way:
        traits |= Traits.PUSHED if pushed else Traits.ONE_WAY
    if (is_watched := bool(link.caller and link.caller.is_watched)) or link.callee.is_watched:
        traits |= Traits.watching(is_watched, link.callee.is_watched)
    if not isinstance(connection.caller.end, Socket):
        traits |= Traits.FROM_A_TASK
    elif connection.made_after == counted[link.name]:
        traits |= Traits.CONNECTS
    return traits


def is_routine(connection: Connection, request: Request, ignored: Sequence[Traffic]) -> bool:
    """The end of a transaction is routine if all in it was."""
    if request.in_transaction == "opens":
        connection.has_work = False
        return True
    is_idle = request.in_transaction == "ends" and not connection.has_work
    if is_idle or connection.polled or request.continues or request.is_routine:
        return True
    is_listed = is_ignored(connection.link, request, ignored)
    connection.has_work |= not is_listed
    return is_listed


def is_ignored(link: Link, request: Request, ignored: Sequence[Traffic]) -> bool:
    try:
        return bool(ignored) and is_among(ignored, link.name, request.message)
    except Unread:
        return False
