import shutil
import tomllib
from dataclasses import replace

import pytest
from packaging.requirements import Requirement

from cyberlab.lab.images import base, compose, downloads, host, programs, targets
from cyberlab.model.errors import CouldNotRun
from tests.support import ROOT


@pytest.fixture(autouse=True)
def own_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))


def test_the_lock_meets_pyproject_with_hashes_and_no_addresses():
    text = downloads.WHEEL_LOCK.read_text()
    entries = [line.split() for line in text.replace("\\\n", " ").splitlines() if not line.startswith("#")]
    locked = dict(entry[0].split("==") for entry in entries)
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    for needed in map(Requirement, [*project["dependencies"], *project["optional-dependencies"]["mcp"]]):
        assert locked.get(needed.name, "0") in needed.specifier, f"run images/relock.sh for {needed}"
    assert all(entry[1:] and all(word.startswith("--hash=sha256:") for word in entry[1:]) for entry in entries)
    assert "://" not in text + downloads.PROGRAM_LOCK.read_text()


def test_a_change_of_source_leaves_the_heavy_stages_alone(tmp_path, monkeypatch):
    copy = shutil.copytree(ROOT / "services/cyberguard", tmp_path / "cyberguard")
    before = targets.bundled_target("cluster")
    monkeypatch.setattr(targets.chain, "__file__", str(copy / "chain.py"))
    assert targets.bundled_target("cluster").fingerprint == before.fingerprint, "its place does not count"

    (copy / "chain.py").write_text("changed")
    after = targets.bundled_target("cluster")
    assert after.fingerprint != before.fingerprint
    assert after.parents["lab"].fingerprint != before.parents["lab"].fingerprint
    assert after.parents["cluster-runtime"].fingerprint == before.parents["cluster-runtime"].fingerprint


def test_a_build_argument_changes_the_fingerprint():
    lab = targets.bundled_target("lab")
    assert replace(lab, arguments={"CYBERGUARD_SOURCE_COMMIT": "other"}).fingerprint != lab.fingerprint


def test_a_labs_context_is_what_its_dockerfile_can_copy(project):
    for name in ("app/main.c", "private/key.pem", ".env"):
        project.write(name, "")
    project.write(".dockerignore", b"\xef\xbb\xbfprivate\r\n# a comment\r\n")
    copying = project.write("Dockerfile", "FROM cyberguard/lab:local\ncopy . /app\n")
    assert set(targets.extended("lab", copying).files) == {"Dockerfile", "app/main.c"}
    installing = project.write("Dockerfile", "FROM cyberguard/lab:local\nRUN true\n")
    assert not targets.extended("lab", installing).files


def test_a_download_that_broke_off_is_not_taken_for_whole():
    def break_off(folder):
        (folder / "half").touch()
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        host.cached("thing", break_off)
    folder = host.cached("thing", lambda folder: (folder / "whole").touch())
    assert [path.name for path in host.cached("thing", break_off).iterdir()] == ["whole"]
    assert folder == host.cache() / "thing"


def test_a_package_with_another_hash_is_refused(monkeypatch):
    async def download(_client, _url, path):
        path.write_bytes(b"something else")

    monkeypatch.setattr("rattler.package_streaming.download_to_path", download)
    with pytest.raises(CouldNotRun, match="not the pinned"):
        downloads.cluster_programs("x86_64")


def test_a_machine_without_pinned_programs_is_told_so():
    with pytest.raises(CouldNotRun, match="cannot be built for riscv64"):
        downloads.cluster_programs("riscv64")


def test_preparing_for_compose_keeps_the_users_settings(project, monkeypatch):
    monkeypatch.setattr(downloads, "wheels", lambda _: [project.write("cached/new.whl", "")])
    project.write("images/wheels/old.whl", "")
    settings = project.write(".env", "CYBERGUARD_BASE_IMAGE=mine")
    for _ in range(2):
        compose.prepare(project.folder, base.Base(base.HOMEMADE, "id"), "x86_64")
    assert settings.read_text() == "CYBERGUARD_BASE_IMAGE=mine\nCYBERGUARD_BUILD_NETWORK=host\n"
    assert [path.name for path in (project.folder / "images/wheels").iterdir()] == ["new.whl"]


def test_linking_programs_replaces_only_its_own_links(tmp_path):
    old, new = (host.cached(name, lambda folder: (folder / "etcd").touch()) / "etcd" for name in ("old", "new"))
    (tmp_path / "kubectl").write_text("mine")

    programs.link([old], tmp_path)
    programs.link([new, new.with_name("kubectl")], tmp_path)

    assert ((tmp_path / "etcd").readlink(), (tmp_path / "kubectl").read_text()) == (new, "mine")


def test_a_system_without_pinned_programs_is_told_what_to_install():
    with pytest.raises(CouldNotRun, match="pinned for Darwin on x86_64; put etcd"):
        downloads.host_programs("Darwin", "x86_64")
