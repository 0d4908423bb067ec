"""What the supervisor of a Compose lab asks of the runner.

The supervisor reads whatever the services send, so it does not get the engine's socket. It gets these few
orders instead. None can name an image, a mount or a privilege, or a container outside its own lab.
"""

from typing import Literal

from cyberlab.model.types import StrictStruct
from cyberlab.rpc.stream import Call, R


class Order(Call[R]):
    container: str
    """A member's key."""


class Start(Order[None]):
    """Start the container, which is made first if there is none with these settings."""

    command: list[str] | None
    args: list[str]
    env: dict[str, str]
    files: dict[str, bytes]
    """By path in the container."""


class AwaitExit(Order[int]):
    """All its output has been sent by the time that this is answered."""


class AwaitIdle(Order[None]):
    """Wait until none of its threads runs or takes up more memory, as when a worker has loaded and waits."""

    timeout: float


class Signal(Order[None]):
    to: Literal["stop", "kill", "pause", "resume"]


class Discard(Order[None]):
    """Remove the container, and each of its volumes that no other container has."""


class Executed(StrictStruct):
    code: int | None
    stdout: bytes
    stderr: bytes


class Execute(Order[Executed]):
    argv: list[str]
    env: dict[str, str]
    stdin: str
    timeout: float


class CopyOut(Order[list[bytes | None]]):
    """Take a tar archive of each path that exists, all at one instant."""

    paths: list[str]


class CopyIn(Order[None]):
    archive: bytes
    """It is unpacked at the root."""


class Delete(Order[None]):
    path: str


AnyOrder = Start | AwaitExit | AwaitIdle | Signal | Discard | Execute | CopyOut | CopyIn | Delete
