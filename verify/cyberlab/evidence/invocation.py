"""What one command leaves in the artifacts folder, under one signed index."""

import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from pathlib import Path
from typing import Self

import msgspec

from cyberlab.evidence import dsse, index
from cyberlab.evidence.files import stays_inside
from cyberlab.evidence.keys import Keys, replace
from cyberlab.model.errors import CouldNotRun
from cyberlab.model.verdict import Verdict
from cyberlab.system import checksums


class Invocation:
    """The index is written first and after each bundle, so a killed command is never taken for an earlier one.

    Set `verdict` before leaving the `with` block; until then it is inconclusive.
    """

    def __init__(self, command: str, artifacts: Path, keys: Keys) -> None:
        now = datetime.now(UTC)
        self.id = f"{now:%Y%m%dT%H%M%S.%f}Z-{secrets.token_hex(4)}"
        self.artifacts = artifacts
        self.keys = keys
        self.key = keys.signing_key()
        self.verdict = Verdict.INCONCLUSIVE
        self._index = index.Index(index.FORMAT_VERSION, self.id, command, now, None, self.verdict, {}, {})

    def __enter__(self) -> Self:
        self._write()
        return self

    def __exit__(self, *raised: object) -> None:
        self._index.finished_at, self._index.verdict = datetime.now(UTC), self.verdict
        self._write()

    def add_bundle(self, bundle: Path) -> None:
        self._index.bundles[self._relative(bundle)] = checksums.of_file(bundle / checksums.NAME)
        self._write()

    def add_file(self, path: Path) -> None:
        """List a finished file that nothing will overwrite. One outside the artifacts folder is left out."""
        if stays_inside(name := self._relative(path)):
            self._index.files[name] = checksums.of_file(path)
            self._write()

    @contextmanager
    def writing(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise CouldNotRun(f"cannot write evidence in {self.artifacts}: {error.strerror or error}") from None

    def _relative(self, path: Path) -> str:
        return path.relative_to(self.artifacts).as_posix()

    def _write(self) -> None:
        envelope = dsse.sign(index.PAYLOAD_TYPE, msgspec.json.encode(self._index), self.key)
        with self.writing():
            self.artifacts.mkdir(parents=True, exist_ok=True)
            replace(self.artifacts / index.name_of(self.id), envelope, 0o666)
