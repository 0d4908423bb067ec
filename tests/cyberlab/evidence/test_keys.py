import stat
from concurrent.futures import ThreadPoolExecutor

import pytest

from cyberlab.evidence import dsse
from cyberlab.evidence.keys import VARIABLE, Keys, public_key
from tests.cyberlab.evidence.test_verify import PASSING


def test_first_uses_at_the_same_moment_end_up_with_one_key(tmp_path):
    for attempt in range(10):
        folder = tmp_path / str(attempt)
        with ThreadPoolExecutor(8) as pool:
            ids = set(pool.map(lambda keys: dsse.key_id(keys.own_key().public_key()), [Keys(folder)] * 8))
        assert ids == {dsse.key_id(public_key(Keys(folder).public_path))}


def test_the_folder_is_its_owners_alone_and_no_key_is_in_a_bundle(evidence):
    folder = evidence.keys.folder
    modes = {(path.is_dir(), stat.S_IMODE(path.stat().st_mode)) for path in [folder, *folder.rglob("*")]}
    assert modes == {(True, 0o700), (False, 0o600)}
    secrets = [evidence.chain_key, evidence.keys.private_path.read_text().splitlines()[1]]
    kept = "".join(path.read_text() for path in evidence.folder.rglob("*") if path.is_file())
    assert [secret for secret in secrets if secret in kept] == []


def test_a_replaced_key_leaves_the_old_one_trusted(tmp_path):
    keys = Keys(tmp_path)
    old = keys.own_key().public_key()
    keys.private_path.unlink()
    new = keys.own_key().public_key()
    assert public_key(keys.public_path) == new != old
    assert old in keys.trusted()


@pytest.mark.slow
def test_keygen_never_replaces_a_key(project):
    assert "Made the Ed25519 key" in project.cyberlab("keygen", "--keys", "k").out
    before = (project.folder / "k/signing-key.pem").read_bytes()
    again = project.cyberlab("keygen", "--keys", "k")
    assert (again.code, "Kept the existing" in again.out) == (0, True)
    assert (project.folder / "k/signing-key.pem").read_bytes() == before


@pytest.mark.slow
def test_cis_key_signs_and_is_neither_inherited_nor_stored(project, tmp_path):
    ci = Keys(tmp_path / "ci")
    ci.own_key()
    pem = ci.private_path.read_text()
    playbook = """
        - lab: {services: {nosy: {command: [sleep, "600"], init: [env]}}}
          tasks: [{command: {argv: [env]}, register: seen}, {debug: {var: seen}}, {assert: {that: 1 == 1}}]
    """
    ran = project.play(playbook, "--keys", "keys", env={VARIABLE: pem})

    assert ran.code == 0, ran.out
    assert "PATH=" in (ran.bundles[0] / "logs/nosy.log").read_text()
    left = ran.out + "".join(path.read_text() for path in project.folder.rglob("*") if path.is_file())
    assert VARIABLE not in left
    assert pem.splitlines()[1] not in left
    assert project.cyberlab("verify", "artifacts", "--public-key", ci.public_path).code == 0
    assert project.cyberlab("verify", "artifacts", "--keys", "keys").code == 0


@pytest.mark.slow
def test_a_bad_key_stops_the_run_before_it_starts_and_is_not_shown(project):
    ran = project.play(PASSING, env={VARIABLE: "hunter2"})
    assert (ran.code, ran.bundles, "hunter2" in ran.out) == (2, [], False)
    assert f"{VARIABLE} must hold an unencrypted Ed25519 key" in ran.out
