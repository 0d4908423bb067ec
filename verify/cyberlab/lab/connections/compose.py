"""A supervisor in the hardened container, with each service of a Compose file in a container beside it."""

import asyncio
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any

from cyberlab.lab.compose import images, mounts, serving, sharing
from cyberlab.lab.compose.containers import ServiceContainer
from cyberlab.lab.compose.networks import Networks
from cyberlab.lab.compose.project import Project
from cyberlab.lab.connections import docker
from cyberlab.lab.connections.base import Needs
from cyberlab.lab.connections.docker_container import Container
from cyberlab.lab.images import builder
from cyberlab.model.errors import CouldNotRun
from cyberlab.model.stack import Member
from cyberlab.rpc.calls import Obeyed, Wrote
from cyberlab.rpc.orders import AnyOrder
from cyberlab.rpc.stream import encode
from cyberlab.system.threads import in_thread

_THREADS = 4


async def connect(needs: Needs) -> "Compose":
    project = needs.compose
    assert project
    api, image = await in_thread(lambda: docker.image_for(needs))
    found = await in_thread(lambda: images.obtain(api, project))
    stack = _Stack(project, found, Container(api, image.id, needs))
    attached = await docker.or_else_removed(stack.lab, lambda: stack.start(needs))
    return Compose(stack, attached, image, needs)


class _Stack:
    """What outlives a schedule: the networks, their holders and the supervisor."""

    def __init__(self, project: Project, found: dict[str, images.Image], lab: Container) -> None:
        self.project = project
        self.images = found
        self.lab = lab
        self.services = {
            name if number == 1 else f"{name}@{number}": name
            for name, service in project.services.items()
            for number in range(1, service.replicas + 1)
        }
        self.networks = Networks(lab, project, self.services)
        self.layouts: dict[str, mounts.Layout] = {}
        self.files: dict[str, bytes] = {}
        self.members: dict[str, Member] = {}

    def start(self, needs: Needs) -> Any:
        networks, (first, *others) = self.networks, self.services
        _for_each(networks.create, self.services)
        for key, name in self.services.items():
            member = self.members[key] = self._member(key, name)
            self.layouts[key] = mounts.lay_out(
                self.project, name, key, self.images[name].config, member.serving
            )
        sharing.share(self.layouts)
        self.files = {key: mounts.packed(key, layout.files) for key, layout in self.layouts.items()}
        attached = docker.start_supervisor(self.lab, needs, networks.place_of_proxy(first))
        steps = [networks.claim_stand_ins, *(partial(networks.connect_proxy, key) for key in others)]
        _for_each(lambda step: step(), [*steps, *(partial(networks.hold, key) for key in self.services)])
        return attached

    def _member(self, key: str, name: str) -> Member:
        service, image = self.project.services[name], self.images[name].config
        return Member(
            service=name,
            working_dir=service.working_dir or image.get("WorkingDir") or "/",
            env=service.env,
            serving=serving.describe(self.project, name, image),
            network=self.networks.describe(key),
            follows=[each for each in service.depends_on if each in self.project.services],
            restart=service.restarts,
        )


class Compose(docker.Docker):
    def __init__(self, stack: _Stack, attached: Any, image: builder.Image, needs: Needs) -> None:
        super().__init__(stack.lab, attached, image, needs)
        self.members = stack.members
        self.facts |= {f"image of {name}": each.id for name, each in stack.images.items()}
        self.channel.on_order = self._take
        self._volumes = mounts.Volumes(stack.lab, stack.layouts)
        self._containers = {
            key: ServiceContainer(
                stack.lab,
                key,
                stack.project.services[name],
                stack.images[name],
                stack.layouts[key],
                stack.files[key],
                self._volumes,
                stack.networks.holder(key),
                partial(self._pass_on, key),
            )
            for key, name in stack.services.items()
        }
        self._orders: set[asyncio.Task[None]] = set()

    async def close(self) -> None:
        await asyncio.gather(*(each.retire() for each in self._containers.values()))
        for task in self._orders:
            task.cancel()
        self._volumes.close()
        await super().close()

    def _take(self, number: int, order: AnyOrder) -> None:
        self._orders.add(task := asyncio.create_task(self._obey(number, order)))
        task.add_done_callback(self._orders.discard)

    async def _obey(self, number: int, order: AnyOrder) -> None:
        try:
            self.channel.tell(Obeyed(number, encode(await self._containers[order.container].obey(order))))
        except CouldNotRun as error:
            self.channel.tell(Obeyed(number, error=str(error)))
        except Exception as error:
            self.channel.tell(Obeyed(number, error=f"a bug in the runner: {error!r}"))

    def _pass_on(self, key: str, output: bytes) -> None:
        self.channel.tell(Wrote(key, output))


def _for_each(work: Callable[[Any], object], items: Iterable[object]) -> None:
    with ThreadPoolExecutor(_THREADS) as threads:
        list(threads.map(work, items))
