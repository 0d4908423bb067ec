"""Which source ran, with git and without."""

import hashlib
import subprocess

import pytest

from cyberlab.evidence import source_tree
from cyberlab.model.errors import CouldNotRun
from cyberlab.system import folders


def git(project, *arguments):
    command = ["git", "-c", "user.name=Lab", "-c", "user.email=lab@example.com", *arguments]
    return subprocess.run(
        command, cwd=project.folder, check=True, capture_output=True, text=True
    ).stdout.strip()


def test_in_git_it_is_the_commit_and_whatever_is_not_ignored(project):
    playbook = project.write("play.yaml", "first")
    project.write(".gitignore", "ignored")
    project.write("ignored", "")
    for arguments in (["init"], ["add", "."], ["commit", "-m", "First"]):
        git(project, *arguments)

    clean = source_tree.describe(playbook, ())
    project.write("new.py", "second")
    dirty = source_tree.describe(playbook, ())

    assert (clean["commit"], clean["git_dirty"]) == (git(project, "rev-parse", "HEAD"), False)
    assert clean["files"].keys() == {".gitignore", "play.yaml"}
    assert (dirty["git_dirty"], dirty["files"]["new.py"]) == (True, hashlib.sha256(b"second").hexdigest())


def test_without_git_nothing_is_claimed_of_a_commit(project, monkeypatch):
    playbook = project.write("play.yaml", "first")

    tree = source_tree.describe(playbook, [project.folder])

    assert (tree["origin"], tree["commit"], tree["git_dirty"]) == ("exported_source", None, None)
    assert "lab/project/play.yaml" in tree["files"]
    monkeypatch.setattr(folders, "MAX_BYTES", 4)
    with pytest.raises(CouldNotRun, match="over the limit"):
        source_tree.describe(playbook, [project.folder])


@pytest.mark.slow
def test_a_source_that_cannot_be_recorded_costs_no_bundle(project):
    with project.write("sparse", "").open("wb") as file:
        file.truncate(folders.MAX_BYTES + 1)

    ran = project.play("[{lab: {services: {}}, tasks: [{assert: {that: lab_dir != ''}}]}]")

    assert (ran.code, ran.read("manifest.json")["verdict"]) == (3, "inconclusive")
    assert "the source could not be recorded" in ran.out


@pytest.mark.slow
def test_git_does_not_see_a_new_keys_folder(project):
    git(project, "init")

    assert project.cyberlab("keygen", "--keys", "ci-keys").code == 0
    assert git(project, "status", "--porcelain") == ""
