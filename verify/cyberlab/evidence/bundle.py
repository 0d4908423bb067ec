"""One play's bundle: the services' evidence, taken out of the lab and checked, and the runner's own."""

import os
import platform
import re
import shutil
from collections.abc import Awaitable, Mapping
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import IO, Any, TypeVar

import msgspec

from cyberlab import __version__, bundled, checksums
from cyberlab.errors import CouldNotRun, Stop
from cyberlab.evidence import attestation, documents, dsse, manifest, source_tree
from cyberlab.evidence.inspection import inspect
from cyberlab.evidence.invocation import Invocation
from cyberlab.evidence.manifest import Check, Kept, Manifest
from cyberlab.lab.messages import Collect, Collected, Heal
from cyberlab.playbook.play import Outcome
from cyberlab.playbook.session import Session
from cyberlab.playbook.shapes import Templated
from cyberlab.playbook.source import Source
from cyberlab.report import junit, run_page
from cyberlab.verdict import Verdict

T = TypeVar("T")


class Bundle:
    """It is built in a hidden folder, and takes its name only when it is whole."""

    def __init__(self, session: Session, invocation: Invocation, tree: Awaitable[dict[str, Any]]) -> None:
        self.name = f"LAB-{session.uuid}"
        self.path = invocation.artifacts / self.name
        self._draft = invocation.artifacts / f".{self.name}"
        self._session = session
        self._invocation = invocation
        self._reading_tree = tree
        self._tree = source_tree.UNREAD
        self._labels: dict[str, Any] = {}
        self._caveats: list[str] = []
        self._kept: dict[str, Kept] = {}

    async def collect(self, outcome: Outcome) -> None:
        """While the lab is still open. Evidence that is missing or damaged counts against the run."""
        session, lab = self._session, self._session.play.lab.file
        self._draft.mkdir(parents=True)
        try:
            self._tree = await self._reading_tree
        except (CouldNotRun, OSError) as error:
            outcome.doubt(f"the source could not be recorded: {error}")
        self._labels = _rendered(lab.manifest, outcome)
        self._caveats = [caveat for caveat in _rendered(lab.caveats, outcome).values() if caveat.strip()]
        requests = _rendered({name: entry.http for name, entry in lab.evidence.items()}, outcome)
        try:
            await session.call(Heal())
            patience = session.patience + sum(request.timeout for request in requests.values())
            collected = msgspec.convert(
                await session.call(Collect(requests, session.masker.secrets), patience), Collected
            )
            await session.connection.fetch(collected.folder, self._draft)
            self._check_copy()
        except CouldNotRun as error:
            outcome.doubt(f"the evidence could not be collected: {error}")
            return
        for name in requests:
            entry = lab.evidence[name]
            if name not in collected.problems:
                self._kept[name] = Kept(entry.format, entry.key)
            elif not (entry.optional and collected.statuses.get(name) == 404):
                outcome.doubt(f"{name} could not be kept: {collected.problems[name]}")
        self._judge_evidence(outcome)

    def complete(self, outcome: Outcome) -> Manifest:
        """After the lab has closed, when the verdict is final."""
        session = self._session
        names = _names_in_bundle(session.play.sources)
        for source, name in names.items():
            self._write(name, source.data)
        recorded = self._manifest(outcome, names[session.play.where.source])
        described = manifest.decode(self._write(manifest.NAME, manifest.encode(recorded)))  # now masked
        self._write("source-tree.json", documents.pretty(self._tree))
        events = _one_event_a_line(self.name, session.trace.document(session.masker.secrets, session.hidden))
        trace = self._write("trace.json", events)
        # Drawn from what is already masked: a secret that was escaped or cut short would no longer be found.
        (self._draft / junit.NAME).write_bytes(junit.render(described))
        (self._draft / run_page.NAME).write_bytes(run_page.render(described, trace, self._tree, self._open))
        self._sign(described)
        self._invocation.keys.keep(self.name, self._chain_keys())
        self._draft.rename(self.path)
        self._invocation.add_bundle(self.path)
        return described

    def discard(self) -> None:
        shutil.rmtree(self._draft, ignore_errors=True)

    def _sign(self, described: Manifest) -> None:
        files = dict(sorted(checksums.of_folder(self._draft).items()))
        (self._draft / checksums.NAME).write_bytes(checksums.listing(files))
        statement = msgspec.json.encode(attestation.statement(described, files))
        envelope = dsse.sign(attestation.PAYLOAD_TYPE, statement, self._invocation.key)
        (self._draft / attestation.NAME).write_bytes(envelope)

    def _check_copy(self) -> None:
        with suppress(OSError, ValueError):
            if checksums.parse((self._draft / checksums.NAME).read_bytes()) == checksums.of_folder(self._draft):
                return
        raise CouldNotRun("what was copied out of the lab does not match the checksums made inside it")

    def _judge_evidence(self, outcome: Outcome) -> None:
        found = inspect(self._kept, self._labels, self._chain_keys(), self._open)
        for name, kept in self._kept.items():
            declared = name in self._session.play.entry.breaks
            if problem := found.broken.get(name):
                kept.broken, kept.broken_on_purpose = str(problem), declared
            if reason := found.unchecked.get(name):
                kept.unchecked = str(reason)
                outcome.doubt(f"{name} could not be checked: {reason}")
            elif kept.broken and not declared:
                outcome.findings.append((Verdict.FAILED, f"{name} is broken: {kept.broken}"))
            elif declared and not kept.broken and outcome.verdict is Verdict.PASSED:
                outcome.doubt(f"the play says that it breaks {name}, which is intact")

    def _chain_keys(self) -> dict[str, str]:
        return {kept.key: self._session.masker.secrets[kept.key] for kept in self._kept.values() if kept.key}

    def _manifest(self, outcome: Outcome, playbook: str) -> Manifest:
        play = self._session.play
        stopped = [f"{t.name}: {t.detail}" for t in outcome.tasks if t.result == "inconclusive" and not t.check]
        base = bundled.declared("BASE_IMAGE")
        return Manifest(
            format_version=manifest.FORMAT_VERSION,
            bundle=self.name,
            invocation=self._invocation.id,
            lab=play.lab.name,
            play=play.name,
            playbook=playbook,
            verdict=outcome.verdict,
            reasons=[*stopped, *(reason for _, reason in outcome.findings)],
            started_at=outcome.started,
            finished_at=datetime.now(UTC),
            ran_on={
                **self._session.connection.facts,
                **({"declared_base_image": base} if base else {}),
                "cyberlab": __version__,
                "python": platform.python_version(),
                "system": f"{platform.system()} {platform.release()} {platform.machine()}",
            },
            tags=outcome.tags,
            extra_vars=sorted(self._session.extra_vars),
            caveats=self._caveats,
            labels=self._labels,
            evidence=self._kept,
            checks=[Check(t.name, Verdict(t.result), t.where, t.seconds, t.detail) for t in outcome.checks],
        )

    def _open(self, name: str) -> IO[bytes]:
        return (self._draft / name).open("rb")

    def _write(self, name: str, data: bytes) -> bytes:
        path = self._draft / name
        path.parent.mkdir(parents=True, exist_ok=True)
        masker = self._session.masker
        path.write_bytes(masked := masker.mask(data) if name.startswith("playbook/") else masker.json(data))
        return masked


def _rendered(values: Mapping[str, Templated[T]], outcome: Outcome) -> dict[str, T]:
    """One that a play which ended early cannot fill in does not cost the others."""
    rendered = {}
    for name, value in values.items() if outcome.session.launched else ():
        try:
            rendered[name] = value.render(outcome.session.variables)
        except Stop as error:
            outcome.doubt(error)
    return rendered


def _one_event_a_line(bundle: str, trace: dict[str, Any]) -> bytes:
    opening = f'{{"format_version":{trace["format_version"]},"bundle":"{bundle}","events":[\n'
    return opening.encode() + b",\n".join(map(msgspec.json.encode, trace["events"])) + b"\n]}\n"


def _names_in_bundle(sources: list[Source]) -> dict[Source, str]:
    """Files keep their places relative to each other. Bundled ones that a user's playbook draws on go apart."""
    own = [source for source in sources if not source.path.is_relative_to(bundled.PLAYBOOKS)]
    root = Path(os.path.commonpath([source.path.parent for source in own])) if own else None
    names = {}
    for source in sources:
        if root and source in own:
            name = source.path.relative_to(root)
        else:
            name = Path("_bundled" if own else "", source.path.relative_to(bundled.PLAYBOOKS))
        names[source] = "playbook/" + re.sub(r"[\\\x00-\x1f\udc80-\udcff]", "_", name.as_posix())
    return names
