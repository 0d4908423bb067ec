"""Written requests and histories, for what is tested without a lab."""

from cyberlab.model import events
from cyberlab.model.history import History
from cyberlab.protocols.http import composing
from cyberlab.protocols.http.codec import whole_request


def request(target, method="GET", headers=None, body=None):
    return whole_request(composing.request(method, target, 80, headers or {}, body)).message


def history_of(*requests, link="a->b"):
    history = History()
    history.append(events.PhaseBegan(0, "tasks"))
    for number, each in enumerate(requests, 1):
        history.append(events.Sent(0, number, link, 1, each.recorded(), counts=True))
    return history
