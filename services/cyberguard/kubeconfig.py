"""Reads one context of a kubeconfig: a loopback server, its certificate authority, and a token.

Like kubectl, it checks only the entries that the context uses.
"""

import base64
import hashlib
import json
import re
import ssl
from pathlib import Path
from typing import Any, NamedTuple, TypeVar
from urllib.parse import unquote, urlsplit

import msgspec
import yaml
from msgspec import Struct, field

from cyberguard.web.origin import NotLoopback, Origin, loopback_origin

_CERTIFICATE = re.compile(rb"-----BEGIN CERTIFICATE-----[A-Za-z0-9+/=\s]+-----END CERTIFICATE-----")

T = TypeVar("T")


class _Cluster(Struct, rename="kebab"):
    server: str
    certificate_authority: str | None = None
    certificate_authority_data: str | None = None
    tls_server_name: str | None = None
    proxy_url: str | None = None


class _User(Struct, rename="camel"):
    token: str | None = None
    token_file: str | None = None
    impersonates: str | None = field(default=None, name="as")


class _Context(Struct):
    cluster: str
    user: str


class _File(Struct):
    clusters: list[dict[str, Any]] | None = None
    users: list[dict[str, Any]] | None = None
    contexts: list[dict[str, Any]] | None = None


class _Loader(yaml.SafeLoader):
    """Leaves a name such as 2026-03-01 as text."""


_Loader.add_constructor("tag:yaml.org,2002:timestamp", lambda _, node: node.value)


class Access(NamedTuple):
    cluster: str
    identity: str
    """The digest of the certificate authority, which a server cannot claim without its key."""
    origin: Origin
    base_path: str
    """The path under which a proxy serves the API, or nothing."""
    tls: ssl.SSLContext
    server_name: str
    """The name that the server's certificate must have."""
    token: str | Path


def read(path: Path, context_name: str) -> Access:
    """Raises `ValueError` or `OSError`. The current context is never used, since kubectl can change it."""
    file = msgspec.convert(_parse(path.read_bytes()) or {}, _File)
    context = _entry(file.contexts, "context", context_name, _Context)
    cluster = _entry(file.clusters, "cluster", context.cluster, _Cluster)
    user = _entry(file.users, "user", context.user, _User)

    server = urlsplit(cluster.server if "://" in cluster.server else f"https://{cluster.server}")
    try:
        origin = loopback_origin(server._replace(path="").geturl())
    except NotLoopback as error:
        raise ValueError(f"the server of the cluster {context.cluster} is refused: {error}") from None
    authority = _authority(cluster, path.parent)
    if not authority or server.scheme != "https":
        raise ValueError(f"the cluster {context.cluster} needs an https server and a certificate-authority")
    if cluster.proxy_url:
        raise ValueError(f"the cluster {context.cluster} has a proxy-url, and no proxy is used")
    token = path.parent / user.token_file if user.token_file else user.token
    if not token:
        raise ValueError(f"the user {context.user} needs a token or a tokenFile; no other credential is used")
    if user.impersonates:
        raise ValueError(f"the user {context.user} impersonates another with `as`; give that one's own token")
    return Access(
        cluster=context.cluster,
        identity=f"ca-{hashlib.sha256(b''.join(authority.split())).hexdigest()[:32]}",
        origin=origin,
        base_path=unquote(server.path).rstrip("/"),
        tls=_trusting(authority),
        server_name=cluster.tls_server_name or server.hostname or "",
        token=token,
    )


def _parse(data: bytes) -> object:
    try:
        return json.loads(data)  # it may be indented with tabs, which PyYAML refuses
    except ValueError:
        pass
    try:
        return next(yaml.load_all(data, _Loader), None)
    except yaml.YAMLError as error:  # its message would quote a line, maybe a token
        mark = getattr(error, "problem_mark", None)
        raise ValueError("it is not YAML" + (f" at line {mark.line + 1}" if mark else "")) from None


def _entry(entries: list[dict[str, Any]] | None, kind: str, name: str, shape: type[T]) -> T:
    found = [entry for entry in entries or () if entry.get("name") == name]
    if len(found) != 1:
        known = ", ".join(str(entry.get("name")) for entry in entries or ()) or "none"
        raise ValueError(f"it must have one {kind} named {name!r}, and has: {known}")
    try:
        return msgspec.convert(found[0].get(kind) or {}, shape)
    except msgspec.ValidationError as error:
        raise ValueError(f"the {kind} {name} is malformed: {error}") from None


def _authority(cluster: _Cluster, folder: Path) -> bytes | None:
    if data := "".join((cluster.certificate_authority_data or "").split()):
        try:
            return base64.b64decode(data, validate=True)
        except ValueError:
            raise ValueError("its certificate-authority-data is not Base64") from None
    return (folder / cluster.certificate_authority).read_bytes() if cluster.certificate_authority else None


def _trusting(authority: bytes) -> ssl.SSLContext:
    """A context that accepts the authorities that kubectl does: an intermediate, or one without key usage.

    Python's default context refuses the first before 3.13, and the second from then on.
    """
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    tls.verify_flags |= ssl.VERIFY_X509_PARTIAL_CHAIN
    try:
        tls.load_verify_locations(cadata=b"\n".join(_CERTIFICATE.findall(authority)).decode())
    except (ValueError, ssl.SSLError):
        raise ValueError("its certificate authority is not a PEM certificate") from None
    return tls
