"""The tamper table: each change to a bundle is refused, with a message of its own."""

import os
import shutil

import pytest
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from tests.cyberlab.evidence.tampering import ATTESTATION, EXPORT, LEDGER, append, rewrite_envelope

FILES = [
    "manifest.json",
    "trace.json",
    LEDGER,
    EXPORT,
    "source-tree.json",
    "playbook/play.yaml",
    "logs/executor.log",
    "junit.xml",
    "report.html",
]
SWAPPABLE = [name for name in FILES if name not in ("playbook/play.yaml", "source-tree.json")]
"""The other two are the same in both runs."""
SUMS = "SHA256SUMS"


def refused(evidence, message, *options, path=None):
    code, out = evidence.verify(path or evidence.bundle, *(options or evidence.with_keys))
    assert code == 1, out
    assert message in out
    assert "intact and authenticated" not in out


def test_untouched_evidence_is_accepted_by_keys_and_by_the_public_key_alone(evidence):
    for path in (evidence.bundle, evidence.folder):
        code, out = evidence.verify(path, *evidence.with_keys, "--require-passed")
        assert (code, "6 records, HMAC checked\n" in out) == (0, True), out
        code, out = evidence.verify(path, *evidence.with_public_key)
        assert (code, "HMAC checked at signing" in out) == (0, True), out


def test_the_forgers_tools_alone_break_nothing(evidence):
    evidence.edit_export(lambda export: None)
    evidence.edit_ledger(lambda entries: entries, evidence.chain_key)
    evidence.resign(evidence.keys.own_key())
    assert evidence.verify(evidence.bundle, *evidence.with_keys)[0] == 0


@pytest.mark.parametrize("name", FILES)
def test_an_edited_file(evidence, name):
    path = evidence.bundle / name
    append(path, " ")
    refused(evidence, f"{name} does not match its checksum")
    evidence.resum()
    refused(
        evidence, f"{name}: line 8 is not a record" if name == LEDGER else f"{name} was changed after signing"
    )


@pytest.mark.parametrize("name", FILES)
def test_a_removed_file(evidence, name):
    path = evidence.bundle / name
    path.unlink()
    refused(evidence, f"{name} is missing")
    evidence.resum()
    refused(evidence, f"{name} was removed after signing")


@pytest.mark.parametrize("name", ["notes.txt", ".hidden", "logs/extra.log", f"logs/{SUMS}", "signing-key.pub"])
def test_an_added_file(evidence, name):
    (evidence.bundle / name).write_text("more")
    refused(evidence, f"{name} was added: it is not in SHA256SUMS")
    evidence.resum()
    refused(evidence, f"{name} was added after signing")


@pytest.mark.parametrize("name", SWAPPABLE)
def test_a_file_swapped_with_another_runs(evidence, name):
    shutil.copy(evidence.other / name, evidence.bundle / name)
    refused(evidence, f"{name} does not match its checksum")
    evidence.resum()
    messages = {
        "manifest.json": f"manifest.json is of another run: {evidence.other.name}",
        "trace.json": f"trace.json is of another run: {evidence.other.name}",
        EXPORT: f"{EXPORT}: its incident_id is INC-{evidence.other.name[4:]}",
        LEDGER: f"{LEDGER}: the length and head do not match their seal",
    }
    refused(evidence, messages.get(name, f"{name} was changed after signing"))


def change_record(entries):
    sequence, mac, body = entries[1]
    return [entries[0], (sequence, mac, body.replace(b"lab-harness", b"someone")), *entries[2:]]


def rename_approver(export):
    export["events"][1]["record"]["approver"] = "someone"


def flip_verdict(export):
    export["evidence"][0]["verdict"] = "verified"


CONTENTS = {
    "a record edited": (lambda e: e.edit_ledger(change_record), f"{LEDGER}: record 2 does not match its MAC"),
    "a record removed": (
        lambda e: e.edit_ledger(lambda r: r[:2] + r[3:]),
        "record 3 is missing or out of order",
    ),
    "records reordered": (
        lambda e: e.edit_ledger(lambda r: [r[1], r[0], *r[2:]]),
        "record 1 is missing or out of order: record 2 stands in its place",
    ),
    "the chain cut short": (
        lambda e: e.edit_ledger(lambda r: r[:4]),
        "the chain ends at record 4, but is known to reach record 6",
    ),
    "the chain cut short and sealed with its own key": (
        lambda e: e.edit_ledger(lambda r: r[:5], e.chain_key),
        "the chain ends at record 5, but is known to reach record 6",
    ),
    "the chain re-keyed": (lambda e: e.edit_ledger(list, "another key"), "do not match their seal"),
    "the chain rewritten with its own key": (
        lambda e: e.edit_ledger(change_record, e.chain_key),
        "is not the record known to stand there",
    ),
    "the export edited": (lambda e: e.edit_json(EXPORT, flip_verdict), "does not match its export_sha256"),
    "an observation edited": (lambda e: e.edit_export(flip_verdict), "does not match its envelope_sha256"),
    "an observation's source edited": (
        lambda e: e.edit_export(lambda x: x["evidence"][0]["source"].update(more=1)),
        "does not match its sha256",
    ),
    "an exported event edited": (
        lambda e: e.edit_export(rename_approver),
        f"{EXPORT}: its event 2 is not record 2 of {LEDGER}",
    ),
    "an exported event left out": (
        lambda e: e.edit_export(lambda x: x["events"].pop(4)),
        f"{EXPORT}: it leaves out this run's record 5 of {LEDGER}",
    ),
    "an exported event repeated": (
        lambda e: e.edit_export(lambda x: x["events"].append(x["events"][0])),
        "it holds one event twice",
    ),
    "an exported event of another run": (
        lambda e: e.edit_export(lambda x: x["events"][0]["record"].update(run_id="other")),
        "it holds a record of another run",
    ),
    "the verdict changed": (
        lambda e: e.edit_json("manifest.json", lambda m: m.update(verdict="failed")),
        f"{ATTESTATION} states another result than manifest.json",
    ),
}


@pytest.mark.parametrize(("tamper", "message"), CONTENTS.values(), ids=CONTENTS)
def test_contents_that_even_the_signing_key_cannot_make_good(evidence, tamper, message):
    tamper(evidence)
    evidence.resum()
    assert evidence.verify(evidence.bundle, *evidence.with_public_key)[0] == 1
    evidence.resign(evidence.keys.own_key())
    refused(evidence, message)


@pytest.mark.parametrize("case", ["a record removed", "records reordered", "the chain cut short"])
def test_a_chains_shape_is_checked_without_any_key(evidence, case):
    tamper, message = CONTENTS[case]
    tamper(evidence)
    evidence.resign()
    refused(evidence, message, "--checksums-only")


def link_in_place_of(path, target):
    shutil.move(path, target)
    path.symlink_to(target)


def list_outside(evidence, name):
    append(evidence.bundle / SUMS, f"{'0' * 64}  {name}\n")


STRUCTURE = {
    "no checksums": (lambda e: (e.bundle / SUMS).unlink(), "SHA256SUMS is missing"),
    "no attestation": (lambda e: (e.bundle / ATTESTATION).unlink(), f"{ATTESTATION} is missing"),
    "checksums garbled": (
        lambda e: append(e.bundle / SUMS, "x\n"),
        "of SHA256SUMS is not a checksum and a name",
    ),
    "checksums reordered": (
        lambda e: (e.bundle / SUMS).write_text("".join((e.bundle / SUMS).read_text().splitlines(True)[::-1])),
        "SHA256SUMS was changed after signing",
    ),
    "a name listed twice": (lambda e: list_outside(e, "trace.json"), "SHA256SUMS lists trace.json twice"),
    "another run's attestation": (
        lambda e: shutil.copy(e.other / ATTESTATION, e.bundle),
        f"{ATTESTATION} is of another run",
    ),
    "the index as attestation": (
        lambda e: shutil.copy(e.index, e.bundle / ATTESTATION),
        "not application/vnd.in",
    ),
    "the attestation garbled": (lambda e: append(e.bundle / ATTESTATION, "x"), f"{ATTESTATION} cannot be read"),
    "the statement edited": (
        lambda e: rewrite_envelope(e.bundle / ATTESTATION, lambda s: s.update(note="x")),
        f"{ATTESTATION} does not match its signature",
    ),
    "re-signed with another key": (lambda e: e.resign(), "is not signed by a trusted key"),
    "a path upwards": (lambda e: list_outside(e, "../x"), "names ../x, which is not a plain path inside it"),
    "an absolute path": (lambda e: list_outside(e, f"{e.index}"), "which is not a plain path inside it"),
    "a linked file": (
        lambda e: link_in_place_of(e.bundle / "trace.json", e.folder / "moved"),
        "trace.json is a link or a special file",
    ),
    "a linked folder": (lambda e: link_in_place_of(e.bundle / "logs", e.folder / "moved"), "logs is a link"),
    "a pipe": (lambda e: os.mkfifo(e.bundle / "pipe"), "pipe is a link or a special file"),
    "a name that imitates the output": (
        lambda e: (e.bundle / "x\n  signer \x1b[2K").touch(),
        r"x\n  signer \x1b[2K was added",
    ),
}


@pytest.mark.parametrize(("tamper", "message"), STRUCTURE.values(), ids=STRUCTURE)
def test_the_bundles_structure(evidence, tamper, message):
    tamper(evidence)
    refused(evidence, message)
    refused(evidence, message, *evidence.with_public_key)


def unlist(evidence, key=None):
    rewrite_envelope(evidence.index, lambda index: index["bundles"].pop(evidence.bundle.name), key)


def hide_bundle(evidence, key=None):
    unlist(evidence, key)
    shutil.rmtree(evidence.bundle)


def replace_bundle(evidence):
    append(evidence.bundle / "junit.xml", " ")
    evidence.resign(evidence.keys.own_key())


INDEX = {
    "a bundle removed": (lambda e: shutil.rmtree(e.bundle), "the bundle {bundle} is missing"),
    "a bundle linked": (
        lambda e: link_in_place_of(e.bundle, e.folder.parent / "x"),
        "the bundle {bundle} is missing",
    ),
    "a bundle replaced": (replace_bundle, "the bundle {bundle} was changed after signing"),
    "a bundle not listed": (lambda e: unlist(e, e.keys.own_key()), "{bundle} is not listed in {index}"),
    "a bundle removed from both": (hide_bundle, "{index} does not match its signature"),
    "that, re-signed": (
        lambda e: hide_bundle(e, Ed25519PrivateKey.generate()),
        "{index} is not signed by a trusted key",
    ),
    "the index removed": (lambda e: e.index.unlink(), "{index} is missing"),
    "the index made to look newer": (
        lambda e: shutil.copy(e.index, e.folder / "index-29990101T000000.000000Z-00000000.dsse.json"),
        "is of another run",
    ),
    "a path upwards": (
        lambda e: rewrite_envelope(e.index, lambda i: i["files"].update({"../x": "0"}), e.keys.own_key()),
        "{index} names ../x, which is not a plain path",
    ),
}


@pytest.mark.parametrize(("tamper", "message"), INDEX.values(), ids=INDEX)
@pytest.mark.parametrize("options", [(), ("--latest",)], ids=["all", "latest"])
def test_the_index(evidence, tamper, message, options):
    tamper(evidence)
    message = message.format(bundle=evidence.bundle.name, index=evidence.index.name)
    refused(evidence, message, *evidence.with_public_key, *options, path=evidence.folder)
