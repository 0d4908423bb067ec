"""What a program changes outside its folder. A power loss cannot undo that, so it must hold no state."""

import os
import re
import stat
from collections.abc import Callable, Iterator

from cyberlab.runtimes.disk.names import status_of

_NO_STATE = re.compile(r"^/dev/|/__pycache__/|/hsperfdata_")


class Outside:
    def __init__(self, scratch: str) -> None:
        """`scratch` is the program's `TMPDIR`."""
        self._scratch = scratch
        self._was_synced: dict[str, bool] = {}

    def __iter__(self) -> Iterator[str]:
        return iter(self._was_synced)

    def note(self, path: str, *, syncs: bool) -> None:
        if not _NO_STATE.search(path):
            self._was_synced[path] = syncs or self._was_synced.get(path, False)

    def is_reached_by(self, link: str) -> bool:
        target = os.path.realpath(link)
        return any(f"{path}/".startswith(f"{target}/") for path in self)

    def state(self, is_synced: Callable[[os.stat_result], bool], *, has_no_other: bool) -> str | None:
        """Find a file that may hold state. `has_no_other` says that the program wrote nothing in its folder.

        Otherwise only a file with unsynced changes counts, and a temporary one only if it was once synced.
        """
        for path, was_synced in self._was_synced.items():
            if (status := status_of(path)) and stat.S_ISREG(status.st_mode):
                is_temporary = path.startswith(f"{self._scratch}/") and not was_synced
                if has_no_other or not (is_temporary or is_synced(status)):
                    return path
        return None
