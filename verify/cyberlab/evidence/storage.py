"""Opens evidence in a folder or an archive. No link is followed."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from cyberlab.evidence import archives
from cyberlab.evidence.files import BUFFER, MAX_FILES, Files
from cyberlab.evidence.refusals import Violation
from cyberlab.model.errors import BadUsage, CouldNotRun


@contextmanager
def opened(path: Path) -> Iterator[tuple[Files, list[Violation]]]:
    """Yield the files, and what is wrong with the archive that holds them."""
    try:
        if path.is_dir():
            yield Files(_walk(path), lambda name: (path / name).open("rb", BUFFER)), []
        elif path.is_file() and (read := archives.reader_for(path)):
            with read(path) as members:
                yield archives.files_among(members, path.stat().st_size)
        else:
            raise BadUsage(
                f"{path} is not a folder, a zip, a tar or a tar.gz; give a bundle's folder, not a file in it, "
                "and unpack any other archive first"
            )
    except BrokenPipeError:
        raise
    except OSError as error:
        raise CouldNotRun(f"cannot read {error.filename or path}: {error.strerror}") from None


def _walk(root: Path) -> dict[str, bool]:
    plain: dict[str, bool] = {}
    waiting = [""]
    while waiting:
        folder = waiting.pop()
        with os.scandir(root / folder) as entries:
            for entry in entries:
                if not entry.is_dir(follow_symlinks=False):
                    plain[folder + entry.name] = entry.is_file(follow_symlinks=False)
                elif entry.name != "lost+found" or os.access(entry, os.R_OK):  # a volume's, and root's alone
                    waiting.append(f"{folder}{entry.name}/")
        if len(plain) > MAX_FILES:
            raise BadUsage(f"{root} is over the limit of {MAX_FILES:,} files; verify a folder inside it")
    return plain
