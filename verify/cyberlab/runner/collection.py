"""Takes the services' evidence and logs out of the lab, masks them, and has them examined."""

import gzip
import shutil
import tempfile
import zlib
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import TypeVar

from msgspec import json, structs

from cyberlab.model.errors import CouldNotRun, Stop
from cyberlab.model.evidence import EvidenceFile
from cyberlab.model.masking import Masker
from cyberlab.model.matching import json_in
from cyberlab.model.messages import Unread
from cyberlab.model.verdict import Verdict
from cyberlab.playbook.shapes import Templated
from cyberlab.rpc import calls
from cyberlab.runner import http, logs
from cyberlab.runner.result import Evidence, Finding, LogLine
from cyberlab.runner.session import Session
from cyberlab.system import checksums

T = TypeVar("T")

Examine = Callable[[Evidence], Mapping[str, EvidenceFile]]
"""Checks the files by their formats, and says what is wrong with each."""

_PIECE = 1024 * 1024
_OVERLAP = 8192


class Collector:
    def __init__(self, folder: Path, examine: Examine) -> None:
        """`folder` exists, and gets only what is safe to keep."""
        self._folder = folder
        self._examine = examine
        self._doubts: list[str] = []
        self._log: list[LogLine] = []

    async def __call__(self, session: Session) -> Evidence:
        """Evidence that is missing or damaged counts against the run."""
        lab = session.play.lab.file
        labels, caveats = self._rendered(lab.manifest, session), self._rendered(lab.caveats, session)
        files: dict[str, EvidenceFile] = {}
        try:
            files = await self._fetch(session)
        except CouldNotRun as error:
            self._doubts.append(f"the evidence could not be collected: {error}")
        keys = {file.key: session.secrets[file.key] for file in files.values() if file.key}
        evidence = Evidence(
            self._folder, files, labels, tuple(each for each in caveats.values() if each.strip()), keys
        )
        breaks = session.play.entry.breaks
        examined = {
            name: structs.replace(file, broken_on_purpose=bool(file.broken) and name in breaks)
            for name, file in self._examine(evidence).items()
        }
        findings = [
            *(Finding(Verdict.INCONCLUSIVE, each) for each in self._doubts),
            *_judged(examined, session),
        ]
        log = tuple(sorted(self._log, key=lambda line: line.at))
        return evidence._replace(files=examined, findings=tuple(findings), log=log)

    async def _fetch(self, session: Session) -> dict[str, EvidenceFile]:
        entries = session.play.lab.file.evidence
        downloads = {
            name: calls.Download(task.service, http.compose(task, session.port_of(task.service)), task.timeout)
            for name, task in self._rendered(
                {name: each.http for name, each in entries.items()}, session
            ).items()
        }
        await session.call(calls.Heal())
        timeout = session.start_timeout + sum(each.timeout for each in downloads.values())
        collected = await session.call(calls.Collect(downloads), timeout)
        with tempfile.TemporaryDirectory(prefix="cyberlab-") as scratch:
            await session.connection.fetch(collected.folder, private := Path(scratch))
            if checksums.of_folder(private) != collected.checksums:
                raise CouldNotRun("what was copied out of the lab does not match the checksums made inside it")
            written = sorted(private.glob("logs/*"))
            for log in written:  # a credential that one file names may stand bare in another
                session.masker.learn(log.read_bytes())
            files = {}
            for name in downloads:
                entry = entries[name]
                problem = collected.problems.get(name) or _keep(
                    private / name, self._folder, entry.format, session.masker
                )
                if not problem:
                    files[name] = EvidenceFile(entry.format, entry.key)
                elif not (entry.optional and collected.statuses.get(name) == 404):
                    self._doubts.append(f"{name} could not be kept: {problem}")
            (self._folder / "logs").mkdir()
            for log in written:
                self._keep_log(log, collected.log_times.get(log.stem, []), session)
        return files

    def _keep_log(self, log: Path, writes: list[tuple[float, int]], session: Session) -> None:
        """The first line of a log that is over its limit says so, and the second begins wherever it was cut."""
        whole, masker = log.read_bytes(), session.masker
        first, line_end, rest = whole.partition(b"\n")
        masked = masker.raw(first + line_end) + masker.after_a_cut(rest)
        (self._folder / "logs" / log.name).write_bytes(masked)
        if masked.count(b"\n") == whole.count(b"\n"):  # a secret of several lines puts the times out of step
            self._log += logs.timed(log.stem, masked, writes, session.history)

    def _rendered(self, values: Mapping[str, Templated[T]], session: Session) -> dict[str, T]:
        """One that a play which ended early cannot fill in does not cost the others."""
        rendered = {}
        for name, value in values.items() if session.is_launched else ():
            try:
                rendered[name] = value.render(session.variables)
            except (Stop, Unread) as error:
                self._doubts.append(str(error))
        return rendered


def _keep(path: Path, folder: Path, kind: str, masker: Masker) -> str | None:
    """Say why a file cannot be kept. Masking would break a chain, so that is kept whole or not at all."""
    needs_masking = False
    for piece, is_unpacked in _pieces(path):
        if secret := masker.secret_in(piece):
            return f"it holds the secret `{secret}`"
        if kind in ("raw", "json") and not is_unpacked:
            needs_masking = needs_masking or masker.raw(piece) != piece
        elif masker.finds_any(piece):
            return "it holds a credential, or a value that a task with `no_log` sent"
    if needs_masking:
        whole = path.read_bytes()
        parsed = json_in(whole) if kind == "json" else None
        masker.learn(parsed)
        path.write_bytes(masker.raw(whole) if parsed is None else json.encode(masker.data(parsed)))
    shutil.move(path, folder)
    return None


def _pieces(path: Path) -> Iterator[tuple[bytes, bool]]:
    """Read a file in pieces that overlap; and then what it holds, if it is packed with gzip."""
    for is_unpacked in (False, True):
        with (
            suppress(gzip.BadGzipFile, EOFError, zlib.error),
            gzip.open(path) if is_unpacked else path.open("rb") as file,
        ):
            piece = b""
            while data := file.read(_PIECE):
                yield (piece := piece[-_OVERLAP:] + data), is_unpacked


def _judged(files: Mapping[str, EvidenceFile], session: Session) -> Iterator[Finding]:
    has_run_through = not any(task.went_wrong for task in session.history.ended_tasks())
    for name, file in files.items():
        if file.unchecked:
            yield Finding(Verdict.INCONCLUSIVE, f"{name} could not be checked: {file.unchecked}")
        elif file.broken and not file.broken_on_purpose:
            yield Finding(Verdict.FAILED, f"{name} is broken: {file.broken}")
        elif name in session.play.entry.breaks and not file.broken and has_run_through:
            yield Finding(Verdict.INCONCLUSIVE, f"the play says that it breaks {name}, which is intact")
