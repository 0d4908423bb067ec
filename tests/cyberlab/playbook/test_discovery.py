"""A file that is not found suggests the one that was probably meant."""

import os

import pytest
from click.testing import CliRunner

from cyberlab.cli import main

MISTAKES = {
    "a typo": ("check playbok.yaml", "playbook.yaml"),
    "no suffix": ("check playbook", "playbook.yaml"),
    "the other suffix": ("check playbook.yml", "playbook.yaml"),
    "a suffix that Notepad added": ("check notes.yaml", "notes.yaml.txt"),
    "in a folder": ("check my-lab/order.yaml", "my-lab/Orders.yaml"),
    "a folder further down": ("check Orders.yaml", "my-lab/Orders.yaml"),
    "a folder that is not needed": ("check my-lab/playbook.yaml", "playbook.yaml"),
    "a bundled one": ("check identity/lifecyle", "identity/lifecycle"),
    "an overlay": ("check playbook.yaml --overlay my-lab/ours.yml", "my-lab/ours.yaml"),
    "a lab to hold open": ("up my-lab/ours", "my-lab/ours.yaml"),
    "a play's lab": ("check playbook.yaml", "compose.yaml"),
    "a Compose file to start from": ("init new --compose compose.yml", "compose.yaml"),
    "a proof": ("proof prof.yaml", "proof.yaml"),
    "a proof's playbook": ("proof proof.yaml", "playbook.yaml"),
    "a play's Compose file": ("check my-lab/Orders.yaml", "../compose.yaml"),
}
FILES = {
    **dict.fromkeys(["notes.yaml.txt", "compose.yaml", "my-lab/ours.yaml"], ""),
    "playbook.yaml": "- lab: compose.yml",
    "my-lab/Orders.yaml": "- lab: {compose: compose.yaml}",
    "proof.yaml": "{format_version: 1, api_cost_usd: 0, report: [], parts: [{name: a, playbooks: [playbook]}]}",
}


@pytest.mark.parametrize(("command", "meant"), MISTAKES.values(), ids=MISTAKES)
def test_the_file_beside_it_is_suggested(project, monkeypatch, command, meant):
    for name, text in FILES.items():
        project.write(name, text)
    monkeypatch.chdir(project.folder)
    # `proof` changes these for the rest of its process.
    monkeypatch.setattr("cyberlab.system.linux.hide_memory", lambda: None)
    monkeypatch.setattr(os, "environ", os.environ.copy())
    ran = CliRunner().invoke(main, command.split())
    assert (ran.exit_code, f"Did you mean `{meant}`?" in ran.output) == (2, True), ran.output
