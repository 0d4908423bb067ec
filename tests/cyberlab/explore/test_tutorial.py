import os
import re
import subprocess

import pytest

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
