"""HTTP/1, and what a connection can turn to from there: HTTP/2, gRPC and WebSocket."""

from cyberlab.model.faults import Traits
from cyberlab.protocols.base import Protocol
from cyberlab.protocols.http.codec import HttpCodec
from cyberlab.protocols.http.composing import respond

PROTOCOL = Protocol("http", HttpCodec, Traits.HAS_ERROR | Traits.HAS_STATUS, respond, begins=rb"[A-Z]+ [/*h]")
