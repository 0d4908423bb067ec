import os
import re
import subprocess

import pytest
import yaml

from tests.cyberlab.explore.summaries import assert_covered_and_clean, explore
from tests.support import BIN, ROOT

pytestmark = pytest.mark.slow


def test_the_tutorial_goes_as_it_is_written(project):
    blocks = re.findall(r"^```(\w+)\n(.*?)^```", (ROOT / "docs/tutorial.md").read_text(), re.M | re.S)
    env = project.env | {"PATH": f"{BIN}{os.pathsep}{os.environ['PATH']}"}
    folder, out, codes = project.folder, "", []
    for kind, text in blocks:
        if kind == "sh":
            done = subprocess.run(["sh", "-ec", text], cwd=folder, env=env, capture_output=True, text=True)
            folder, out = project.folder / "reboots", done.stdout + done.stderr
            codes.append(done.returncode)
        elif kind == "text":
            assert [line for line in text.splitlines() if line not in out] == [], out
        else:
            old, new = (line[1:] for line in text.splitlines())
            worker = folder / "worker.py"
            worker.write_text(worker.read_text().replace(old, new))

    assert codes == [0, 0, 1, 1, 0], out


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
