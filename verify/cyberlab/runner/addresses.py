"""Notices when a service or a script is given another service's own address, and so can get round the proxy."""

import re
from collections.abc import Iterable, Mapping

from cyberlab.model.lab import Address
from cyberlab.model.types import link_name
from cyberlab.playbook.source import Source

_PORT = re.compile(r"(?<![0-9A-Za-z])[0-9]{5}(?![0-9A-Za-z])|(?<=-p)[0-9]{5}\b|(?<=%3A)[0-9]{5}\b")
_HOST = re.compile(r"(?<![0-9.])10(?:\.[0-9]{1,3}){3}\b")
_IN_URL = re.compile(rb"(?:127\.0\.0\.1|localhost)(?::|%3A)([0-9]{5})\b")


class DirectAddresses:
    def __init__(self) -> None:
        self.links: set[str] = set()
        """Each caller and callee between which traffic can pass unseen."""
        self._owners: dict[str, str] = {}
        self._sources: Iterable[Source] = ()

    def learn(self, addresses: Mapping[str, Address], sources: Iterable[Source]) -> None:
        """A container is known by its host, since its ports are not its alone."""
        self._sources = sources
        for name, address in addresses.items():
            own = (address.host,) if address.protocols else (address.port, *address.ports.values())
            self._owners |= dict.fromkeys(map(str, own), name)

    def given(self, caller: str, texts: Iterable[str]) -> None:
        """Look at a program's arguments, settings and files."""
        self._note(caller, (port for text in texts for port in (*_PORT.findall(text), *_HOST.findall(text))))

    def sent(self, service: str, request: bytes) -> None:
        """Look at a request, which may name an address to call back. Its data may hold any number."""
        self._note(service, (port.decode() for port in _IN_URL.findall(request)))

    def _note(self, caller: str, ports: Iterable[str]) -> None:
        for port in ports:
            owner = self._owners.get(port, caller)
            # A number that the playbook spells out, such as a timeout, equals a port only by chance.
            if owner != caller and not any(port.encode() in source.data for source in self._sources):
                self.links.add(link_name(caller, owner))
