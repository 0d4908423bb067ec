"""An exchange as expressions see it, and as `trace.json` holds it."""

from collections.abc import Callable
from typing import Any

from cyberlab.model.history import Exchange
from cyberlab.model.messages import Message, MessageView, field_view


def exchange_view(exchange: Exchange, view: Callable[[Message], Any] = MessageView) -> dict[str, Any]:
    """The request's own fields, such as `method` and `path`, stand beside those that every exchange has."""
    request, reply, got, deliveries = exchange.request, exchange.reply, exchange.caller_got, exchange.deliveries
    own = {name: field_view(name, field) for name, field in request.fields.items() if name != "headers"}
    reply_view = reply and view(reply)
    return {
        "number": exchange.number,
        "phase": exchange.phase,
        "at": exchange.sent.at,
        "ended": exchange.ended,
        "link": exchange.link,
        "connection": exchange.sent.connection,
        "operation": request.operation,
        **own,
        "request": view(request),
        "status": reply.fields.get("status") if reply else None,
        "reply": reply_view,
        "caller_got": reply_view if got is reply else got and view(got),
        "delivered": deliveries > 0,
        "deliveries": deliveries,
        "fault": exchange.fault,
    }
