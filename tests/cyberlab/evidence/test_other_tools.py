"""The formats are what the manual says: other people's tools accept them."""

import json
import re
import shutil
import subprocess

import pytest
from securesystemslib.dsse import Envelope
from securesystemslib.exceptions import VerificationError
from securesystemslib.signer import SSlibKey

from cyberlab.evidence import dsse
from cyberlab.evidence.keys import public_key
from tests.cyberlab.evidence.tampering import ATTESTATION, rewrite_envelope
from tests.cyberlab.evidence.test_tampering import change_record
from tests.support import ROOT, lacking


def test_securesystemslib_verifies_the_attestation_and_the_index(evidence):
    public = public_key(evidence.keys.public_path)
    key = SSlibKey.from_crypto(public, keyid=dsse.key_id(public))
    for path in (evidence.bundle / ATTESTATION, evidence.index):
        assert Envelope.from_dict(json.loads(path.read_bytes())).verify([key], 1) == {key.keyid: key}
        rewrite_envelope(path, lambda payload: payload.update(more=1))
        with pytest.raises(VerificationError):
            Envelope.from_dict(json.loads(path.read_bytes())).verify([key], 1)


def test_the_manifest_has_the_labs_labels_beside_the_verdict(evidence):
    manifest = json.loads((evidence.bundle / "manifest.json").read_bytes())
    assert (manifest["verdict"], len(manifest["checks"]), manifest["run_id"]) == (
        "passed",
        17,
        evidence.bundle.name,
    )
    assert manifest["approval_mode"] == "automated_lab_harness"
    assert manifest["agentteams_task"] is False


def by_hand(evidence):
    if not (shutil.which("openssl") and shutil.which("sha256sum")):
        lacking("openssl or sha256sum is not on PATH")
    manual = (ROOT / "docs/evidence.md").read_text().partition("## Verify without cyberlab")[2]
    script = "".join(re.findall(r"```sh\n(.*?)```", manual.partition("\n## ")[0], re.DOTALL))
    settings = f"BUNDLE='{evidence.bundle}' KEYS='{evidence.keys.folder}'\n"
    command = ["bash", "-e", "-c", settings + script]
    return subprocess.run(command, cwd=evidence.folder.parent, capture_output=True, text=True, timeout=60)


def test_the_manuals_recipe_accepts_a_bundle(evidence):
    ran = by_hand(evidence)
    assert ran.returncode == 0, ran.stderr
    for said in ("manifest.json: OK", "Signature Verified Successfully", "PASSED", "6 records"):
        assert said in ran.stdout


FORGERIES = {
    "an edited file": lambda e: (e.bundle / "junit.xml").write_text(""),
    "an added file": lambda e: (e.bundle / "more").write_text(""),
    "recomputed checksums": lambda e: ((e.bundle / "junit.xml").write_text(""), e.resum()),
    "another signer": lambda e: e.resign(),
    "an edited record": lambda e: (e.edit_ledger(change_record), e.resign(e.keys.own_key())),
    "a lost tail": lambda e: (e.edit_ledger(lambda entries: entries[:4]), e.resign(e.keys.own_key())),
}


@pytest.mark.parametrize("forge", FORGERIES.values(), ids=FORGERIES)
def test_the_manuals_recipe_refuses_a_forgery(evidence, forge):
    forge(evidence)
    assert by_hand(evidence).returncode == 1
