"""Gives this network namespace whole ranges of addresses, as `ip route add local RANGE dev lo` does.

It needs CAP_NET_ADMIN. Usage: `python -m cyberlab.system.routes RANGE...`.
"""

import os
import socket
import struct
import sys
from ipaddress import IPv4Network

_NEW_ROUTE = 24
_CREATE_AND_ACKNOWLEDGE = 0x405
_LOCAL_TABLE, _BY_HAND, _HOST_SCOPE, _LOCAL = 255, 3, 254, 2
_DESTINATION, _INTERFACE = 1, 4


def claim(addresses: IPv4Network) -> None:
    assert sys.platform == "linux"
    kind = (_LOCAL_TABLE, _BY_HAND, _HOST_SCOPE, _LOCAL)
    route = struct.pack("8BI", socket.AF_INET, addresses.prefixlen, 0, 0, *kind, 0)
    route += struct.pack("HH4s", 8, _DESTINATION, addresses.network_address.packed)
    route += struct.pack("HHI", 8, _INTERFACE, socket.if_nametoindex("lo"))
    with socket.socket(socket.AF_NETLINK, socket.SOCK_RAW, socket.NETLINK_ROUTE) as kernel:
        kernel.send(struct.pack("IHHII", 16 + len(route), _NEW_ROUTE, _CREATE_AND_ACKNOWLEDGE, 0, 0) + route)
        (error,) = struct.unpack_from("i", kernel.recv(4096), 16)
    if error:
        raise OSError(-error, os.strerror(-error))


if __name__ == "__main__":
    for each in sys.argv[1:]:
        claim(IPv4Network(each))
