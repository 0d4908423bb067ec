"""The manual against the product."""

import re
import textwrap

import pytest

from tests import reference
from tests.support import ROOT

PAGES = [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")]


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", (ROOT / page).read_text(), re.DOTALL | re.MULTILINE)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_link_leads_somewhere(page):
    targets = re.findall(r"\]\((?!https?:|#)([^)#]+)", page.read_text())

    assert [target for target in targets if not (page.parent / target).exists()] == []


@pytest.mark.slow
def test_the_examples_of_the_playbook_guide_pass(project):
    playbook, *task_lists = [block for block in blocks("docs/playbooks.md", "yaml") if block.startswith("-")]
    plays = ["- lab: identity\n  tasks:\n" + textwrap.indent(tasks, "    ") for tasks in task_lists]

    ran = project.play("".join([playbook, *plays]))

    assert (ran.code, len(ran.bundles)) == (0, 3), ran.out


def test_the_reference_is_what_the_types_say():
    assert reference.PAGE.read_text() == reference.page(), "run `python -m tests.reference`"
