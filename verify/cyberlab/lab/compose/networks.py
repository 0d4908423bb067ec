"""A network for each container, which it shares with the proxy alone.

    x.2     the proxy: its resolver, and where its connections to the container come from
    x.3     the container
    x.128+  the proxy again, at one address for each other container, so that callees can share a port

A small holder keeps each container's network namespace open for as long as the lab lives. So a service starts
three times as fast, its address refuses connections while it is dead, and the supervisor, which can see the
holders' processes, reads from /proc on which ports it listens.
"""

import random
from collections.abc import Mapping
from ipaddress import IPv4Network

from docker.errors import APIError
from docker.types import IPAMConfig, IPAMPool

from cyberlab.lab.compose import serving
from cyberlab.lab.compose.project import Project
from cyberlab.lab.connections.docker_container import PYTHON, Container, Place
from cyberlab.lab.images import engine
from cyberlab.model.errors import CouldNotRun
from cyberlab.model.stack import HOLDER, Network

_POOL = IPv4Network("10.208.0.0/12")
"""The host has no address or route in these networks, so they can only clash with the engine's others."""
_PROXY, _CONTAINER, _STAND_INS = 2, 3, 128
_TRIES = 50
_HOLD = (
    'echo "nameserver $1" >/etc/resolv.conf && cp /etc/{hosts,resolv.conf} /var && exec -a "$0" sleep infinity'
)
RESTORE_NAMES = ["cp", "/var/hosts", "/var/resolv.conf", "/etc"]
"""Run in a holder, it undoes what its service has written to the files that they share."""


class Networks:
    def __init__(self, lab: Container, project: Project, members: Mapping[str, str]) -> None:
        """`members` has the service of each container."""
        self._lab = lab
        self._project = project
        self._members = members
        self._numbers = {key: number for number, key in enumerate(members)}
        self._subnets: dict[str, IPv4Network] = {}

    def create(self, key: str) -> None:
        """Without `inhibit_ipv4`, even an internal network reaches the host at its gateway."""
        lab, name = self._lab, self._name(key)
        options = {"com.docker.network.bridge.inhibit_ipv4": "true"}
        with engine.attempt("make a network for the lab"), lab.watchdog.making(name):
            for _ in range(_TRIES):
                subnet = IPv4Network((int(_POOL[random.randrange(0, _POOL.num_addresses, 256)]), 24))
                ipam = IPAMConfig(pool_configs=[IPAMPool(subnet=str(subnet))])
                try:
                    lab.api.create_network(name, "bridge", options, ipam, internal=True, labels=lab.labels)
                except APIError as error:
                    if not any(word in str(error.explanation) for word in ("overlap", "already used")):
                        raise
                else:
                    self._subnets[key] = subnet
                    return
        raise CouldNotRun(f"the engine's other networks leave no room in {_POOL}")

    def place_of_proxy(self, key: str) -> Place:
        return Place(self._name(key), str(self._subnets[key][_PROXY]))

    def connect_proxy(self, key: str) -> None:
        network, address = self.place_of_proxy(key)
        with engine.attempt("connect the proxy to a network"):
            self._lab.api.connect_container_to_network(self._lab.name, network, ipv4_address=address)

    def claim_stand_ins(self) -> None:
        """This takes a privilege, so a helper does it and exits before any service starts."""
        ranges = [f"{subnet[_STAND_INS]}/25" for subnet in self._subnets.values()]
        self._lab.run_helper(
            "give the proxy its addresses",
            [*PYTHON, "cyberlab.system.routes", *ranges],
            cap_add=["NET_ADMIN"],
            network_mode=f"container:{self._lab.name}",
        )

    def hold(self, key: str) -> None:
        """The service shares its `resolv.conf`. The engine's own resolver is given no outside server."""
        lab, name, network = self._lab, self._members[key], self.describe(key)
        with engine.attempt(f"make the network of {name}"):
            lab.create(
                self.holder(key),
                ["bash", "-c", _HOLD, f"{HOLDER} {key}", network.resolver],
                Place(self._name(key), network.address),
                hostname=self._project.services[name].hostname or key.replace("@", "-")[-63:],
                pid_mode=f"container:{lab.name}",
                dns=[network.resolver],
                user="0",
                read_only=False,
            )
            lab.api.start(self.holder(key))

    def holder(self, key: str) -> str:
        return f"{self._name(key)}-holder"

    def describe(self, key: str) -> Network:
        subnet, caller, project = self._subnets[key], self._members[key], self._project
        address = str(subnet[_CONTAINER])
        stand_ins, names = {}, {name: [address] for name in serving.names_of(project, caller, caller)}
        for other, callee in self._members.items():
            known_as = [*serving.names_of(project, callee, caller), *project.settings[callee].hostnames]
            if known_as and callee != caller:
                stand_ins[other] = str(subnet[_STAND_INS + self._numbers[other]])
                for name in known_as:
                    if address not in names.setdefault(name, []):
                        names[name].append(stand_ins[other])
        return Network(address, str(subnet[_PROXY]), stand_ins, names)

    def _name(self, key: str) -> str:
        return f"{self._lab.name}-{self._numbers[key]}"
