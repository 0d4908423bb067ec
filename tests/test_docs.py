"""The manual against the product."""

import re
import shlex
import subprocess
import textwrap

import pytest

from tests import reference
from tests.hardening.engine import lab_image
from tests.support import ROOT

PAGES = [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")]


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", (ROOT / page).read_text(), re.DOTALL | re.MULTILINE)


def anchors(page):
    headings = re.findall(r"(?m)^#+ (.*)", page.read_text())
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_link_leads_somewhere(page):
    for path, heading in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists()
        assert not heading or heading in anchors(target), f"{path}#{heading}"


@pytest.mark.slow
def test_the_examples_of_the_playbook_guide_pass(project):
    playbook, *task_lists = [block for block in blocks("docs/playbooks.md", "yaml") if block.startswith("-")]
    plays = ["- lab: identity\n  tasks:\n" + textwrap.indent(tasks, "    ") for tasks in task_lists]

    ran = project.play("".join([playbook, *plays]))

    assert (ran.code, len(ran.bundles)) == (0, 3), ran.out


@pytest.mark.slow
def test_the_readmes_playbook_shows_the_starters_bug(project):
    project.cyberlab("init", ".")

    ran = project.play(*blocks("README.md", "yaml"))

    assert (ran.code, "expected 1 item" in ran.out) == (1, True), ran.out


@pytest.mark.docker
@pytest.mark.slow
def test_the_docker_run_line_passes_a_fault_playbook():
    (line,) = [block for block in blocks("docs/containers.md", "sh") if block.startswith("docker run")]
    assert line.strip() in (ROOT / "README.md").read_text()

    # Another checkout may hold the tag.
    command = shlex.split(line.replace("cyberguard/lab:local", lab_image()))
    done = subprocess.run(command, capture_output=True, text=True, timeout=120)

    assert (done.returncode, "2 passed" in done.stdout) == (0, True), done.stdout + done.stderr
    assert "drop_response" in done.stdout


def test_the_readmes_finding_is_the_one_that_the_tutorial_is_tested_to_give():
    (finding,) = blocks("README.md", "text")

    assert finding in blocks("docs/tutorial.md", "text")


def test_the_reference_is_what_the_types_say():
    assert reference.PAGE.read_text() == reference.page(), "run `python -m tests.reference`"
