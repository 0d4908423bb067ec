"""What later verification needs, kept apart from every bundle and readable by its owner alone."""

import json
import os
from pathlib import Path

from cyberlab.errors import CouldNotRun

FORMAT_VERSION = 1


def default_folder() -> Path:
    return Path(os.environ.get("XDG_STATE_HOME") or Path.home() / ".local/state", "cyberguard-lab", "keys")


class Keys:
    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def keep(self, bundle: str, secrets: dict[str, str]) -> None:
        """Store the keys of one bundle's chains."""
        content = json.dumps({"format_version": FORMAT_VERSION, "keys": secrets}).encode()
        try:
            for folder in (self.folder, self.folder / "runs"):
                folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            with open(self._path(bundle), "xb", opener=lambda path, flags: os.open(path, flags, 0o600)) as file:
                file.write(content)
        except OSError as error:
            raise CouldNotRun(
                f"cannot keep keys in {self.folder}: {error.strerror}; choose another with --keys"
            ) from None

    def of(self, bundle: str) -> dict[str, str]:
        try:
            keys: dict[str, str] = json.loads(self._path(bundle).read_bytes())["keys"]
        except FileNotFoundError:
            return {}
        except (OSError, ValueError, KeyError) as error:
            raise CouldNotRun(f"cannot read {self._path(bundle)}: {error}") from None
        return keys

    def _path(self, bundle: str) -> Path:
        return self.folder / "runs" / f"{Path(bundle).name}.json"
