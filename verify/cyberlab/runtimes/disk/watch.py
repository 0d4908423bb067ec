"""The supervisor's part in watching a disk. It outlasts the service's processes, as unsynced data does."""

import asyncio
import socket
import time
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress
from pathlib import Path

from cyberlab.model.events import PowerLost, UnreadTraffic
from cyberlab.model.types import disk_link
from cyberlab.runtimes.base import Journal
from cyberlab.runtimes.disk import changes
from cyberlab.runtimes.disk.model import Disk
from cyberlab.runtimes.disk.names import Unfollowable

MAX_LISTED = 100

_CLOCK_TICK = 0.011
"""Two changes of a file within this many seconds may get the same modification time."""


class Watch:
    def __init__(
        self, name: str, folder: Path, scratch: Path, journal: Journal, may_pass: Callable[[str], bool]
    ) -> None:
        """`may_pass` is given each crash point. If it says no, the program dies there."""
        self.was_struck = False
        """Whether the latest process died at a crash point."""
        self._name = name
        self._journal = journal
        self._disk = Disk(folder, scratch, trash=scratch.with_name("trash") / name)
        self._may_pass = may_pass
        self._keeper: socket.socket | None = None
        self._changed_at = 0.0
        self._unknown: set[str] = set()

    def connect(self) -> socket.socket:
        """Return the socket for the keeper of the service's next process."""
        self.program_ended()
        self.was_struck = False
        self._keeper, theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)
        asyncio.get_running_loop().add_reader(self._keeper, self._read)
        return theirs

    def disconnect(self) -> None:
        """Let no further change through. A keeper that asks for one kills its program."""
        if self._keeper:
            asyncio.get_running_loop().remove_reader(self._keeper)
            self._keeper.close()
            self._keeper = None

    def program_ended(self) -> None:
        self.disconnect()
        self._disk.program_ended()

    def lose_power(self) -> PowerLost:
        """Undo what was not synced. The program must be dead already."""
        self.program_ended()
        lost, doubt = [], None
        try:
            lost = self._disk.lose_power()
        except Unfollowable as reason:
            doubt = str(reason)
        if len(lost) > MAX_LISTED:
            lost[MAX_LISTED:] = [f"and {len(lost) - MAX_LISTED:,} more"]
        self._journal.record(event := PowerLost(self._journal.now(), self._name, lost, doubt))
        return event

    def sync(self) -> None:
        self._disk.begin(changes.SyncAll())

    def close(self) -> None:
        self.disconnect()
        self._disk.close()

    @asynccontextmanager
    async def shared(self, *, with_locks: bool) -> AsyncIterator[None]:
        await asyncio.sleep(self._changed_at + _CLOCK_TICK - time.monotonic())
        with self._disk.shared(with_locks=with_locks):
            yield

    def _read(self) -> None:
        keeper, data = self._keeper, b""
        assert keeper
        with suppress(ConnectionError):
            data = keeper.recv(changes.MAX_MESSAGE)
        if not data:
            self.disconnect()
        elif isinstance(change := changes.decode(data), changes.Done):
            self._disk.finish()
            self._changed_at = time.monotonic()
        elif (point := self._disk.point_at(change)) is None or self._may_pass(point):
            if isinstance(change, changes.Unknown) and change.reason not in self._unknown:
                self._unknown.add(change.reason)
                self._journal.record(
                    UnreadTraffic(self._journal.now(), disk_link(self._name), 0, change.reason)
                )
            self._disk.begin(change)
            with suppress(ConnectionError):
                keeper.send(changes.GO)
        else:
            self.was_struck = True
            self.disconnect()
