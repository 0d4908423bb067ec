"""A git repository that holds a small proof of a user's own."""

import subprocess
import textwrap

import yaml

from tests.support import BIN

LAB = {"secrets": ["token"], "services": {"idle": {"command": ["sleep", "100"]}}}


class Repository:
    def __init__(self, project):
        self.project = project
        self.report = project.folder / "artifacts/proof/proof.json"
        self.temporary = project.folder.parent / "temporary"
        self.temporary.mkdir()
        project.env["TMPDIR"] = str(self.temporary)
        project.write(".gitignore", "/artifacts/\n__pycache__/\n")
        self.git("init")

    def git_command(self, *arguments):
        settings = ["-c", "user.name=Test", "-c", "user.email=test@example.org", "-c", "commit.gpgsign=false"]
        return ["git", "-C", str(self.project.folder), *settings, *arguments]

    def git(self, *arguments):
        return subprocess.run(
            self.git_command(*arguments), check=True, capture_output=True, text=True
        ).stdout.strip()

    def commit(self):
        self.git("add", ".")
        self.git("commit", "-m", "Add a proof")

    def define(self, tasks_by_part, **settings):
        for name, tasks in tasks_by_part.items():
            self.project.write(f"{name}.yaml", yaml.safe_dump([{"name": name, "lab": LAB, "tasks": tasks}]))
        parts = [{"name": name, "playbooks": [f"{name}.yaml"], **settings} for name in tasks_by_part]
        proof = {"format_version": 1, "api_cost_usd": 0, "parts": parts, "report": ["count"]}
        self.project.write("proof.yaml", yaml.safe_dump(proof))
        self.commit()

    def prove(self, **env):
        return self.project.cyberlab("proof", "proof.yaml", "--jobs", "1", env=env)

    def invocation(self, **env):
        command = [BIN / "cyberlab", "proof", "proof.yaml", "--jobs", "1"]
        return {"args": command, "cwd": self.project.folder, "env": self.project.env | env}

    def leaking(self, code):
        """An environment in which each part's runner first runs this code."""
        (folder := self.project.folder.parent / "leak").mkdir()
        (folder / "sitecustomize.py").write_text(
            "import os, subprocess, sys\nfrom pathlib import Path\n"
            f"if 'run' in sys.orig_argv:\n{textwrap.indent(textwrap.dedent(code), '    ')}"
        )
        return {"PYTHONPATH": str(folder)}
