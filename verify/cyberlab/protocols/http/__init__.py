"""HTTP/1."""

from cyberlab.protocols.base import Protocol
from cyberlab.protocols.http.codec import HttpCodec
from cyberlab.protocols.http.composing import respond

PROTOCOL = Protocol("http", HttpCodec, has_sessions=False, respond=respond, begins=rb"[A-Z]+ [/*h]")
