"""Reads from /proc on which TCP ports a container listens, without a connection that the service would see."""

import re
import sys
import time
from contextlib import suppress
from ipaddress import IPv6Address, ip_address
from pathlib import Path

from cyberlab.model.errors import CouldNotRun
from cyberlab.model.stack import HOLDER

_HOLDER_TIMEOUT = 20
_LISTENER = re.compile(rb": (\w+):(\w{4}) \w+:0000 0A ")
_CONNECTING = re.compile(rb": \w+:\w{4} (\w+):\w{4} 02 ")


class Listening:
    """Sockets are listed only when their count changes, since a listing takes milliseconds."""

    def __init__(self, container: str) -> None:
        self.ports: frozenset[int] = frozenset()
        """The ports that can be reached from outside the container."""
        self.on_loopback: frozenset[int] = frozenset()
        self.called: set[str] = set()
        """The addresses to which it was seen waiting to connect."""
        self._folder = _holder_of(container) / "net"
        self._count: int | None = None

    def look(self, *, afresh: bool = False) -> bool:
        """Say whether `ports` has changed."""
        in_use = {table: self._in_use(table) for table in ("tcp", "tcp6")}
        names, values = (line.split() for line in self._read("snmp").splitlines() if line.startswith(b"Tcp:"))
        count = sum(in_use.values()) - int(values[names.index(b"CurrEstab")])
        if count == self._count and not afresh:
            return False
        sockets = b"".join(self._read(table) for table in in_use if in_use[table])
        found = _LISTENER.findall(sockets)
        self.called |= {_address(host) for host in _CONNECTING.findall(sockets) if not _is_loopback(host)}
        before, self._count = self.ports, count
        self.ports = frozenset(int(port, 16) for host, port in found if not _is_loopback(host))
        self.on_loopback = frozenset(int(port, 16) for host, port in found if _is_localhost(host))
        return self.ports != before

    def forget(self) -> None:
        self.ports, self._count = frozenset(), None

    def _in_use(self, table: str) -> int:
        with suppress(FileNotFoundError):  # the kernel has no IPv6
            if found := re.search(rb"TCP6?: inuse (\d+)", self._read(table.replace("tcp", "sockstat"))):
                return int(found[1])
        return 0

    def _read(self, name: str) -> bytes:
        return (self._folder / name).read_bytes()


def _holder_of(container: str) -> Path:
    """Find the process that holds the container's network. It takes its name once that network is set up."""
    deadline = time.monotonic() + _HOLDER_TIMEOUT
    while time.monotonic() < deadline:
        for process in Path("/proc").glob("[0-9]*"):
            with suppress(OSError):
                if (process / "cmdline").read_bytes().startswith(f"{HOLDER} {container}\0".encode()):
                    return process
        time.sleep(0.005)
    raise CouldNotRun(f"the network of {container} is gone")


def _address(spelled: bytes) -> str:
    """/proc prints each four bytes of an address as a number."""
    words = (int(word, 16).to_bytes(4, sys.byteorder) for word in re.findall(rb".{8}", spelled))
    address = ip_address(b"".join(words))
    return str((isinstance(address, IPv6Address) and address.ipv4_mapped) or address)


def _is_loopback(spelled: bytes) -> bool:
    return ip_address(_address(spelled)).is_loopback


def _is_localhost(spelled: bytes) -> bool:
    """The engine's own resolver listens at another address of the loopback."""
    return _address(spelled) in ("127.0.0.1", "::1")
