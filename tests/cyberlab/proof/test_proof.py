"""`cyberlab proof` in a user's repository: when there is a report, and every way for there to be none."""

import json
import signal
import subprocess
from pathlib import Path

import pytest

from cyberlab.lab.images import engine
from tests.cyberlab.proof.repository import Repository
from tests.support import eventually

pytestmark = pytest.mark.slow

CHECK = {"name": "It holds", "assert": {"that": "true"}}


@pytest.fixture
def repository(project):
    return Repository(project)


def refused(repository, code, *words, **options):
    ran = repository.prove(**options)
    assert ran.code == code, ran.out
    assert all(word in ran.out for word in words), ran.out
    assert "Traceback" not in ran.out
    assert not repository.report.exists()
    assert list(repository.temporary.iterdir()) == []
    return ran


def test_the_report_has_the_commit_and_what_is_allowlisted_until_the_tree_is_dirty(repository):
    observed = {"count": "{{ 1 + 1 }}", "unlisted": "{{ secrets.token }}"}
    repository.define({"one": [CHECK | {"observed": observed}]})

    ran = repository.prove()
    assert ran.code == 0, ran.out
    report = json.loads(repository.report.read_bytes())
    assert (report["ok"], report["commit"], report["scope"]) == (
        True,
        repository.git("rev-parse", "HEAD"),
        "full",
    )
    (play,) = report["parts"][0]["plays"]
    assert play["checks"] == [{"name": "It holds", "result": "passed", "observed": {"count": 2}}]
    assert play["bundle"] == ran.bundles[0].name

    repository.project.write("notes.txt", "not committed")
    assert refused(repository, 3, "the tree is dirty").bundles == []


def test_a_proof_outside_git_is_refused(repository):
    repository.define({"one": [CHECK]})
    (repository.project.folder / ".git").rename(repository.project.folder / "was-git")

    refused(repository, 3, "run it from a git clone")


def test_parts_from_different_commits_though_the_first_is_back_at_the_end(repository):
    def git(*arguments):
        return [{"command": repository.git_command(*arguments), "expect": {"rc": 0}}]

    repository.define(
        {"on": git("commit", "--allow-empty", "-m", "Next"), "other": [CHECK], "back": git("reset", "HEAD~")}
    )
    before = repository.git("rev-parse", "HEAD")

    refused(repository, 3, "ran, the commit was", f"and not {before}")
    assert repository.git("rev-parse", "HEAD") == before


def test_a_part_that_changes_the_tree(repository):
    repository.define({"one": [{"command": ["touch", str(repository.project.folder / "new")]}, CHECK]})

    refused(repository, 3, "the tree was dirty: new")


def test_a_failed_part_shows_its_last_120_lines_masked_on_stderr(repository):
    chatter = {"debug": {"msg": "line {{ item }} {{ secrets.token }} hunter2hunter2"}, "loop": list(range(100))}
    repository.define({"one": [chatter, {"name": "It fails", "assert": {"that": "false"}}], "two": [CHECK]})

    done = subprocess.run(
        **repository.invocation(DEPLOY_TOKEN="hunter2hunter2"), capture_output=True, text=True
    )

    first, *tail = done.stderr.splitlines()
    assert (done.returncode, first, len(tail)) == (1, "error: the part one failed. Its log ends:", 120)
    assert "line 99 [secret:token] [secret:DEPLOY_TOKEN]" in done.stderr
    assert "It fails" in done.stderr
    assert "two passed" not in done.stdout
    assert not repository.report.exists()


def test_a_part_that_takes_too_long(repository):
    repository.define({"one": [CHECK, {"command": ["sleep", "25"]}]}, timeout=1.5)

    refused(repository, 3, "the part one took over its 1.5 s", "nothing was left")


def test_a_part_with_fewer_checks_than_it_should_have(repository):
    repository.define({"one": [CHECK, CHECK | {"when": "false"}]}, checks=2)

    refused(repository, 1, "passed 1 checks, and should have 2")


def test_an_interrupted_proof(repository, tmp_path):
    repository.define({"one": [CHECK, {"command": ["sh", "-c", f"touch {tmp_path}/begun; sleep 25"]}]})

    with subprocess.Popen(**repository.invocation(), stdout=subprocess.PIPE, text=True) as proof:
        eventually((tmp_path / "begun").exists, "the part to get under way")
        proof.send_signal(signal.SIGINT)
        out, _ = proof.communicate(timeout=20)

    assert (proof.returncode, repository.report.exists()) == (3, False)
    assert "nothing was left" in out


def test_a_secret_or_a_path_under_an_allowlisted_name(repository):
    deep = {"count": [{"count": [["{{ secrets.token }}", "{{ services.idle.data_dir }}", "hunter2hunter2"]]}]}
    repository.define({"one": [CHECK | {"observed": deep}]})

    place = "report.parts[0].plays[0].checks[0].observed.count[0].count[0]"
    kinds = ["a secret", "an absolute path", "a secret"]
    found = [f"{place}[{index}] looks like {kind}" for index, kind in enumerate(kinds)]
    assert "hunter2" not in refused(repository, 1, *found, DEPLOY_TOKEN="hunter2hunter2").out


def test_a_process_and_a_file_that_are_left_behind(repository, tmp_path):
    repository.define({"one": [CHECK]})
    leaky = repository.leaking(f"""
        daemon = subprocess.Popen(["sleep", "100"], env={{}}, start_new_session=True)
        Path("{tmp_path}/pid").write_text(str(daemon.pid))
        Path(os.environ["TMPDIR"], "kubeconfig").touch()
    """)

    with subprocess.Popen(["sleep", "100"]) as bystander:
        try:
            ran = refused(repository, 3, "the temporary file kubeconfig", **leaky)
            assert bystander.poll() is None
        finally:
            bystander.kill()

    pid = (tmp_path / "pid").read_text()
    assert f"left behind the process {pid}," in ran.out
    assert not Path("/proc", pid).exists()


@pytest.mark.docker
def test_a_container_a_volume_and_a_tag_that_are_left_behind(repository, tmp_path):
    """The container is the runner's own kind, so this also shows that those bear the proof's label."""
    repository.define({"one": [CHECK]}, connection="docker")
    leaky = repository.leaking(f"""
        from cyberlab.lab.connections import base, docker, docker_container
        needs = base.Needs("lab", None, ())
        api, image = docker.image_for(needs)
        container = docker_container.Container(api, image.id, needs)
        container.create(container.name, ["true"])
        container.watchdog.dismiss()
        api.commit(container.name, "cyberlab-test", container.name)
        api.create_volume(labels={{base.OWNER_LABEL: os.environ[base.OWNER_VARIABLE]}})
        Path("{tmp_path}/owner").write_text(base.OWNER_LABEL + "=" + os.environ[base.OWNER_VARIABLE])
    """)

    refused(repository, 3, "left behind the container", "the volume", "the image cyberlab-test:", **leaky)

    api, own = engine.connect(), {"label": (tmp_path / "owner").read_text()}
    assert not api.containers(all=True, filters=own)
    assert not api.volumes(filters=own)["Volumes"]
    assert not api.images(filters=own)
