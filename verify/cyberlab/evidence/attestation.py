"""`attestation.dsse.json`: an in-toto test-result statement over a bundle's `SHA256SUMS`."""

from collections.abc import Mapping
from typing import Literal

from msgspec import Struct, field

from cyberlab.evidence.manifest import Manifest
from cyberlab.model.verdict import Verdict
from cyberlab.system import checksums

NAME = "attestation.dsse.json"
PAYLOAD_TYPE = "application/vnd.in-toto+json"


class Digest(Struct):
    sha256: str


class Resource(Struct):
    name: str
    digest: Digest


class Annotations(Struct):
    bundle: str
    files: dict[str, str]
    """What `SHA256SUMS` said, so that a file changed along with its checksum can be named."""


class Subject(Resource):
    annotations: Annotations


class TestResult(Struct, rename="camel"):
    result: Literal["PASSED", "FAILED"]
    """in-toto has no inconclusive result, and missing proof is never a pass."""
    configuration: list[Resource]
    passed_tests: list[str]
    failed_tests: list[str]


class Statement(Struct, rename="camel"):
    kind: Literal["https://in-toto.io/Statement/v1"] = field(name="_type")
    subject: tuple[Subject]
    predicate_type: Literal["https://in-toto.io/attestation/test-result/v0.1"]
    predicate: TestResult


def statement(manifest: Manifest, files: Mapping[str, str]) -> Statement:
    listed = Digest(checksums.of_bytes(checksums.listing(files)))
    return Statement(
        "https://in-toto.io/Statement/v1",
        (Subject(checksums.NAME, listed, Annotations(manifest.bundle, dict(files))),),
        "https://in-toto.io/attestation/test-result/v0.1",
        TestResult(
            "PASSED" if manifest.verdict is Verdict.PASSED else "FAILED",
            [Resource(name, Digest(digest)) for name, digest in files.items() if name.startswith("playbook/")],
            [check.name for check in manifest.checks if check.result is Verdict.PASSED],
            [check.name for check in manifest.checks if check.result is not Verdict.PASSED],
        ),
    )
