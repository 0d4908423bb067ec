import os
import re
import subprocess
from pathlib import Path

import pytest
import yaml

from tests import tutorial
from tests.cyberlab.explore.summaries import assert_covered_and_clean, explore
from tests.hardening.compose import program
from tests.support import BIN, ROOT, lacking

pytestmark = pytest.mark.slow


def reader_env(project, *folders):
    """The tutorial shows output as it is wrapped in a wide terminal."""
    path = os.pathsep.join(map(str, [BIN, *folders, os.environ["PATH"]]))
    return project.env | {"PATH": path, "COLUMNS": "120"}


def test_the_tutorial_goes_as_it_is_written(project):
    codes, _ = tutorial.follow(tutorial.parts()[0], project.folder, reader_env(project))

    assert codes == [0, 0, 1, 1, 0, 0]


@pytest.mark.soak
def test_the_tutorial_finds_the_bug_in_a_stack_from_its_commands(project):
    codes, _ = tutorial.follow(tutorial.parts()[1], project.folder, reader_env(project))

    assert codes == [0, 0, 0, 0, 1]


@pytest.mark.soak
@pytest.mark.docker
def test_the_tutorial_finds_it_from_a_compose_file(project):
    _, commands, compose = tutorial.parts()
    for image in re.findall(r"(?:image:|FROM) (\S+)", compose):
        if all(subprocess.run(["docker", "image", verb, image]).returncode for verb in ("inspect", "pull")):
            lacking(f"no registry has {image}")
    files = re.sub(r"(?ms)^```(sh|text)\n.*?^```", "", commands)
    env = reader_env(project, Path(program()[0]).parent.resolve())

    assert tutorial.follow(files + compose, project.folder, env)[0] == [1]


def test_init_overwrites_nothing(project):
    mine = project.write("here/lab.yaml", "mine")

    ran = project.cyberlab("init", "here")

    assert (ran.code, "already has lab.yaml" in ran.out) == (2, True), ran.out
    assert (list(mine.parent.iterdir()), mine.read_text()) == ([mine], "mine")


def test_init_joins_a_project_that_has_a_gitignore(project):
    mine = project.write(".gitignore", "mine")

    assert project.cyberlab("init", ".").code == 0
    assert mine.read_text() == "mine"
    assert (project.folder / ".github/workflows/cyberlab.yml").is_file()


@pytest.mark.parametrize(
    ("source", "is_installed"),
    [("", False), ("cyberguard-lab", False), ("git+https://example.org/lab@1", True), ("./a b.whl", True)],
)
def test_the_workflow_installs_only_from_a_source_that_the_user_names(source, is_installed):
    workflow = yaml.safe_load((ROOT / "verify/cyberlab/starter/github/workflows/cyberlab.yml").read_text())
    (step,) = (step for step in workflow["jobs"]["explore"]["steps"] if "pip install" in step.get("run", ""))
    script = 'pip() { echo "pip got $2"; }\n' + step["run"]

    done = subprocess.run(["sh", "-ec", script], env={"CYBERLAB": source}, capture_output=True, text=True)

    assert step["env"] == {"CYBERLAB": "${{ vars.CYBERLAB }}"}
    assert done.returncode == (0 if is_installed else 1)
    assert done.stdout.startswith(
        f"pip got {source}" if is_installed else "::error::Set the repository variable"
    )


@pytest.mark.soak
@pytest.mark.usefixtures("busy_cores")
def test_the_example_gives_the_same_result_every_time(project):
    def results(*options):
        ran, summary = explore(project, "playbook.yaml", *options, timeout=900)
        assert summary.covered, ran.out
        return sorted((cell.exchange, cell.fault, repr(cell.tally)) for cell in summary.cells)

    project.cyberlab("init", ".")
    first = results()
    for _ in range(9):
        assert results() == first

    worker = project.folder / "worker.py"
    worker.write_text(worker.read_text().replace("str(uuid.uuid4())", "job_id"))
    for _ in range(3):
        assert_covered_and_clean(*explore(project, "playbook.yaml", "--depth", 2, timeout=900))
