"""`cyberlab verify` on evidence that nobody has tampered with."""

import re
import shutil
import uuid

import pytest

from cyberlab.evidence.keys import Keys
from tests.cyberlab.evidence.tampering import rewrite_envelope
from tests.support import eventually

PLAY = """
- lab: {services: {idle: {command: [sleep, "600"]}}}
  tasks: [%s]
"""
PASSING, FAILING = PLAY % "assert: {that: 1 == 1}", PLAY % "assert: {that: 1 == 2}"


def test_without_a_key_it_is_intact_but_not_authenticated(evidence):
    code, out = evidence.verify(evidence.folder)
    assert (code, out.splitlines()[-1]) == (3, "intact, not authenticated (2 bundles, 1 index)")
    assert "claims passed" in out
    assert evidence.verify(evidence.folder, "--checksums-only")[0] == 0


def test_a_stranger_is_no_forger_unless_the_bundle_was_made_here(evidence, tmp_path):
    own = tmp_path / "state/cyberguard-lab/keys"
    Keys(own).own_key()
    assert evidence.verify(evidence.bundle, state=tmp_path / "state")[0] == 3
    shutil.copytree(evidence.keys.folder, own, dirs_exist_ok=True)
    assert evidence.verify(evidence.bundle, state=tmp_path / "state")[0] == 0
    evidence.resign()
    assert evidence.verify(evidence.bundle, state=tmp_path / "state")[0] == 1


def test_a_bundle_may_be_renamed_and_a_folder_nested(evidence, tmp_path):
    renamed = shutil.copytree(evidence.bundle, tmp_path / "for the auditor")
    assert evidence.verify(renamed, *evidence.with_keys)[0] == 0
    shutil.copytree(evidence.folder, tmp_path / "download/job 1/artifacts/lab")
    code, out = evidence.verify(tmp_path / "download", *evidence.with_keys)
    assert (code, "(2 bundles, 1 index)" in out) == (0, True), out


def test_an_unknown_format_is_neither_refused_nor_accepted(evidence):
    evidence.edit_json("manifest.json", lambda manifest: manifest.update(format_version=2, checks="new"))
    evidence.resum()
    assert evidence.verify(evidence.bundle, *evidence.with_keys)[0] == 1
    evidence.resign(evidence.keys.own_key())
    code, out = evidence.verify(evidence.bundle, *evidence.with_keys)
    assert (code, "manifest.json has format version 2, which this release cannot read" in out) == (3, True)


@pytest.mark.parametrize("name", ["run-export.json", "action-history.json"])
def test_an_unknown_format_of_a_services_evidence(evidence, name):
    path = evidence.bundle / name
    path.write_bytes(re.sub(rb'"format_version": ?1', b'"format_version":7', path.read_bytes()))
    evidence.resum()
    assert evidence.verify(evidence.bundle, *evidence.with_keys)[0] == 1
    evidence.resign(evidence.keys.own_key())
    code, out = evidence.verify(evidence.bundle, *evidence.with_keys)
    assert (code, f"{name} has format version 7" in out) == (3, True), out


def test_an_explorations_summary_that_no_index_lists(evidence):
    (evidence.folder / f"EXPLORE-{uuid.uuid4()}.json").write_text('{"verdict": "passed"}')
    code, out = evidence.verify(evidence.folder, *evidence.with_keys)
    assert (code, "no index lists EXPLORE-" in out) == (1, True), out


def test_an_unknown_index_format(evidence):
    rewrite_envelope(evidence.index, lambda index: index.update(format_version=9), evidence.keys.own_key())
    code, out = evidence.verify(evidence.folder, *evidence.with_keys)
    assert (code, "has format version 9" in out) == (3, True)


def test_bad_usage_names_its_cause(evidence, tmp_path):
    (tmp_path / "empty").mkdir()
    for arguments, message in [
        ([tmp_path / "empty"], "there is no bundle in"),
        ([evidence.bundle / "manifest.json"], "give a bundle's folder"),
        ([evidence.bundle, "--keys", tmp_path / "typo"], "there is no keys folder"),
        ([evidence.bundle, "--public-key", evidence.keys.private_path], "is a private key"),
        ([evidence.bundle, "--public-key", evidence.index], "is not an Ed25519 public key"),
        ([evidence.bundle, "--checksums-only", *evidence.with_keys], "uses no key"),
    ]:
        code, out = evidence.verify(*arguments)
        assert (code, message in out) == (2, True), out


def test_a_public_key_saved_by_notepad(evidence, tmp_path):
    saved = tmp_path / "key.txt"
    saved.write_text(evidence.keys.public_path.read_text(), encoding="utf-8-sig", newline="\r\n")
    assert evidence.verify(evidence.bundle, "--public-key", saved)[0] == 0


@pytest.mark.slow
def test_the_runs_verdict_counts_only_when_asked_and_latest_sees_only_the_newest(project):
    (failed,) = project.play(FAILING).bundles
    (passed,) = project.play(PASSING).bundles

    assert project.cyberlab("verify", "artifacts").code == 0
    strict = project.cyberlab("verify", "artifacts", "--require-passed")
    assert (strict.code, "intact and authenticated; not every run passed" in strict.out) == (1, True)
    latest = project.cyberlab("verify", "artifacts", "--latest", "--require-passed")
    assert (latest.code, passed.name in latest.out, failed.name in latest.out) == (0, True, False)


@pytest.mark.slow
def test_a_killed_runner_is_not_taken_for_the_run_before_it(project):
    (passed,) = project.play(PASSING).bundles
    program = "import socket, time; s = socket.create_server(('127.0.0.1', {{ port }})); time.sleep(600)"
    silent = f"""
        - lab:
            services: {{silent: {{command: [python3, -c, "{program}"], ready: tcp}}}}
            evidence: {{never.json: {{http: {{service: silent}}}}}}
          tasks: [assert: {{that: 1 == 1}}]
    """
    with project.start("run", project.write("silent.yaml", silent)) as runner:
        try:
            (draft,) = eventually(lambda: list(project.folder.glob("artifacts/.LAB-*")), "the draft")
        finally:
            runner.kill()
    shutil.copytree(passed, draft, dirs_exist_ok=True)

    every = project.cyberlab("verify", "artifacts")
    assert (every.code, "a draft" in every.out, "was killed" in every.out) == (0, True, True), every.out
    assert project.cyberlab("verify", "artifacts", "--require-passed").code == 3
    latest = project.cyberlab("verify", "artifacts", "--latest")
    assert (latest.code, "no evidence was left" in latest.out) == (3, True), latest.out
