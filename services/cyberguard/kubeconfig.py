"""Reads one context of a kubeconfig: a loopback server, the authority that vouches for it, and a token."""

import hashlib
import ssl
from pathlib import Path
from typing import NamedTuple

import msgspec
from msgspec import Struct, field

from cyberguard.web.origin import Origin, loopback_origin


class _Cluster(Struct, rename="kebab"):
    server: str
    certificate_authority: str | None = None
    certificate_authority_data: bytes | None = None


class _User(Struct, rename="camel"):
    token: str | None = None
    token_file: str | None = None


class _Context(Struct):
    cluster: str
    user: str


class _Entry(Struct):
    name: str
    cluster: _Cluster | None = None
    user: _User | None = None
    context: _Context | None = None


class _File(Struct):
    clusters: list[_Entry] = field(default_factory=list)
    users: list[_Entry] = field(default_factory=list)
    contexts: list[_Entry] = field(default_factory=list)


class Access(NamedTuple):
    cluster: str
    identity: str
    """Names the certificate authority, which a server cannot claim without its key."""
    origin: Origin
    tls: ssl.SSLContext
    token: str | Path


def read(path: Path, context_name: str) -> Access:
    """Raises `ValueError` or `OSError`. The current context is never used, since anyone's kubectl moves it."""
    try:
        file = msgspec.yaml.decode(path.read_bytes(), type=_File)
    except msgspec.ValidationError as error:
        raise ValueError(str(error)) from None
    except msgspec.DecodeError:
        raise ValueError("it is not YAML") from None  # the parser's message would quote a line, maybe a token
    context = _named(file.contexts, "context", context_name).context or _Context("", "")
    cluster = _named(file.clusters, "cluster", context.cluster).cluster or _Cluster("")
    user = _named(file.users, "user", context.user).user or _User()

    origin, authority = loopback_origin(cluster.server), cluster.certificate_authority_data
    if not authority and cluster.certificate_authority:
        authority = (path.parent / cluster.certificate_authority).read_bytes()
    if not authority or not origin.startswith("https:"):
        raise ValueError(f"the cluster {context.cluster} needs an https server and a certificate-authority")
    token = path.parent / user.token_file if user.token_file else user.token
    if not token:
        raise ValueError(f"the user {context.user} needs a token or a tokenFile; no other credential is used")
    tls = ssl.create_default_context(cadata=authority.decode())
    certificates = b"".join(authority.split())
    return Access(context.cluster, f"ca-{hashlib.sha256(certificates).hexdigest()[:32]}", origin, tls, token)


def _named(entries: list[_Entry], kind: str, name: str) -> _Entry:
    found = [entry for entry in entries if entry.name == name]
    if len(found) != 1:
        known = ", ".join(entry.name for entry in entries) or "none"
        raise ValueError(f"it must have one {kind} named {name!r}, and has: {known}")
    return found[0]
