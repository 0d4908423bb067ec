"""The rule that services talk to loopback alone. Pure: it resolves no name and opens no socket."""

from ipaddress import ip_address
from typing import NewType
from urllib.parse import urlsplit

Origin = NewType("Origin", str)


class NotLoopback(ValueError):
    pass


def loopback_origin(url: str) -> Origin:
    """Normalise `url` to `scheme://address:port`, or refuse it."""
    try:
        parts = urlsplit(url)
        port = parts.port
    except ValueError:
        raise NotLoopback("it is not a URL") from None
    if parts.scheme not in ("http", "https"):
        raise NotLoopback("it must start with http:// or https://")
    if "@" in parts.netloc or parts.path not in ("", "/") or parts.query or parts.fragment:
        raise NotLoopback("it must be a bare origin, with no credentials, path or query")
    try:
        address = ip_address("127.0.0.1" if parts.hostname == "localhost" else parts.hostname or "")
    except ValueError:
        raise NotLoopback(f"{parts.hostname!r} is not a loopback address") from None
    if not (address.is_loopback if address.version == 4 else str(address) == "::1"):
        raise NotLoopback(f"{address} is not a loopback address")
    host = f"[{address}]" if address.version == 6 else address
    return Origin(f"{parts.scheme}://{host}:{port or (443 if parts.scheme == 'https' else 80)}")
