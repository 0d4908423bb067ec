"""Calls to outside hosts: how programs are led to the forward proxy, and what it means if one was refused."""

from collections.abc import Iterable, Iterator

from cyberlab.model.events import Refused
from cyberlab.model.history import History
from cyberlab.model.match import Traffic, is_among
from cyberlab.model.messages import Message

_PROXY_VARIABLES = ("http_proxy", "https_proxy", "HTTP_PROXY", "HTTPS_PROXY")
_BYPASS_VARIABLES = ("no_proxy", "NO_PROXY")
_TRUST_VARIABLES = (
    "SSL_CERT_FILE",
    "AWS_CA_BUNDLE",
    "CURL_CA_BUNDLE",
    "GRPC_DEFAULT_SSL_ROOTS_FILE_PATH",
    "HTTPLIB2_CA_CERTS",
    "NODE_EXTRA_CA_CERTS",
    "REQUESTS_CA_BUNDLE",
)


def environment(proxy_port: int, authority: str) -> dict[str, str]:
    """Links and services are on loopback, so calls to them stay direct."""
    return {
        **dict.fromkeys(_PROXY_VARIABLES, f"http://127.0.0.1:{proxy_port}"),
        **dict.fromkeys(_BYPASS_VARIABLES, "127.0.0.1,localhost"),
        **trust(authority),
        "NODE_USE_ENV_PROXY": "1",
    }


def trust(authority: str) -> dict[str, str]:
    return dict.fromkeys(_TRUST_VARIABLES, authority)


def doubts(history: History, ignored: Iterable[Traffic]) -> Iterator[str]:
    """A refused call might have had an effect that a check is about, unless the play says otherwise."""
    for link, reason in dict.fromkeys((each.link, each.reason) for each in history.of(Refused)):
        if not is_among(ignored, link, Message("", {})):
            caller, _, host = link.partition("->")
            yield (
                f"a call from {caller} to {host} was refused: {reason}\n"
                f'If that call does not matter to the checks, list {{link: "{link}"}} in `explore.ignore`.'
            )
