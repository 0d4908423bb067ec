"""Writes a play's bundle from its result. It is built in a hidden folder, and named only when it is whole."""

import os
import platform
import re
import shutil
from collections.abc import Mapping
from datetime import UTC, datetime
from pathlib import Path
from typing import IO, Any, Self

import msgspec

from cyberlab import __version__
from cyberlab.evidence import attestation, documents, dsse, manifest, trace
from cyberlab.evidence.inspection import inspect
from cyberlab.evidence.invocation import Invocation
from cyberlab.evidence.manifest import Check, Manifest
from cyberlab.model.evidence import EvidenceFile
from cyberlab.model.verdict import Verdict
from cyberlab.playbook.source import Source
from cyberlab.runner.result import Evidence, Result
from cyberlab.runner.unrun import checks_never_run
from cyberlab.system import bundled, checksums


class Bundle:
    def __init__(self, name: str, invocation: Invocation) -> None:
        self.path = invocation.artifacts / name
        self.draft = invocation.artifacts / f".{name}"
        self._invocation = invocation

    def __enter__(self) -> Self:
        self.draft.mkdir(parents=True)
        return self

    def __exit__(self, *raised: object) -> None:
        shutil.rmtree(self.draft, ignore_errors=True)

    @property
    def key_id(self) -> str:
        """Of the key that will sign it."""
        return dsse.key_id(self._invocation.key.public_key())

    def examine(self, evidence: Evidence) -> dict[str, EvidenceFile]:
        return inspect(evidence.files, evidence.labels, evidence.keys, self.open).applied_to(evidence.files)

    def record(self, result: Result, source_tree: Mapping[str, Any]) -> Manifest:
        """Write the playbook, the manifest, the source's hashes and the trace, all masked."""
        names = _names_in_bundle(result.play.sources)
        more = {
            "log": [line._asdict() for line in result.evidence.log],
            "never_run": [check._asdict() for check in checks_never_run(result)],
            "explanation": result.explanation,
        }
        with (self.draft / trace.NAME).open("wb") as file:
            file.writelines(trace.lines(result.bundle, result.history, result.masker, more))
        for source, name in names.items():
            self.write(name, result.masker.raw(source.data))
        described = self._manifest(result, names[result.play.where.source])
        self.write(manifest.NAME, manifest.encode(described))
        self.write("source-tree.json", documents.pretty(source_tree))
        return described

    def seal(self, described: Manifest, keys: Mapping[str, str]) -> None:
        files = dict(sorted(checksums.of_folder(self.draft).items()))
        self.write(checksums.NAME, checksums.listing(files))
        statement = msgspec.json.encode(attestation.statement(described, files))
        self.write(attestation.NAME, dsse.sign(attestation.PAYLOAD_TYPE, statement, self._invocation.key))
        self._invocation.keys.keep(self.path.name, keys)
        self.draft.rename(self.path)
        self._invocation.add_bundle(self.path)

    def open(self, name: str) -> IO[bytes]:
        return (self.draft / name).open("rb")

    def write(self, name: str, data: bytes) -> None:
        path = self.draft / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(data)

    def _manifest(self, result: Result, playbook: str) -> Manifest:
        play, evidence, mask = result.play, result.evidence, result.masker.text
        stopped = [f"{t.name}: {t.detail}" for t in result.tasks if t.result == "inconclusive" and not t.check]
        base = bundled.declared("BASE_IMAGE")
        return Manifest(
            format_version=manifest.FORMAT_VERSION,
            bundle=result.bundle,
            invocation=self._invocation.id,
            lab=play.lab.name,
            play=mask(play.name),
            playbook=playbook,
            verdict=result.verdict,
            reasons=[*map(mask, stopped), *(finding.reason for finding in result.findings)],
            started_at=result.started_at,
            finished_at=datetime.now(UTC),
            ran_on={
                **result.ran_on,
                **({"declared_base_image": base} if base else {}),
                "cyberlab": __version__,
                "python": platform.python_version(),
                "system": f"{platform.system()} {platform.release()} {platform.machine()}",
            },
            tags=[*result.tags],
            extra_vars=sorted(play.options.extra_vars),
            caveats=[*map(mask, evidence.caveats)],
            labels=result.masker.data(evidence.labels),
            evidence=dict(evidence.files),
            checks=[
                Check(mask(t.name), Verdict(t.result), t.where, t.seconds, t.detail and mask(t.detail))
                for t in result.checks
            ],
        )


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
