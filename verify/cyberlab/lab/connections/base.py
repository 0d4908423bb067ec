"""What every connection offers."""

from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple, Protocol

from cyberlab.lab.channel import Channel
from cyberlab.model.stack import Member

if TYPE_CHECKING:
    from cyberlab.lab.compose.project import Project

OWNER_VARIABLE = "CYBERLAB_OWNER"
OWNER_LABEL = "cyberguard-lab.owner"
"""Containers and volumes bear the variable's value, so that whoever set it can look for them afterwards."""


class Needs(NamedTuple):
    """What a lab needs of the place where it runs. Labs with equal needs can take turns on a connection."""

    image: str
    """A target of the bundled Dockerfile."""
    dockerfile: Path | None
    """The lab's own, which extends that image."""
    folders: tuple[Path, ...]
    """Folders of this machine that the lab reads."""
    packages: tuple[str, ...] = ()
    """Debian's, to be added to the image."""
    traced: bool = False
    """Whether a service's processes are traced, so that the seal on programs cannot be what hides them."""
    compose: "Project | None" = None
    """With one, each service runs in a container of its own, whichever connection was asked for."""


class Connection(Protocol):
    channel: Channel
    members: dict[str, Member]
    """The containers of a Compose lab."""

    @property
    def facts(self) -> dict[str, str]:
        """Where the lab ran, for the manifest."""

    def locate(self, folder: Path) -> str:
        """The path inside the lab of one of the needed folders."""

    async def fetch(self, folder: str, destination: Path) -> None:
        """Copy the contents of a folder of the lab into an existing folder of this machine."""

    async def close(self) -> None:
        """Returns once nothing is left, or raises `CouldNotRun`."""
