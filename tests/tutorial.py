"""Follows docs/tutorial.md as a reader would: saves its files, runs its commands and compares their output."""

import os
import re
import subprocess
from pathlib import Path

TUTORIAL = Path(__file__).resolve().parent.parent / "docs/tutorial.md"
_BLOCK = re.compile(r"(?:Save\sthis\sas\s`([^`]+)`:\n\n)?^```(\w+)\n(.*?)^```", re.M | re.S)


def parts():
    """The starter project, the stack from its commands, and the stack from its Compose file."""
    return re.split(r"(?m)^## Your own stack.*", TUTORIAL.read_text())


def follow(part, folder, env):
    """Give each command's exit code, and the folder in which the reader ends up."""
    codes, out = [], ""
    for name, kind, text in _BLOCK.findall(part):
        if name:
            (folder / name).write_text(text)
        elif kind == "sh":
            out = ""
            for line in text.splitlines():
                if line.startswith("cd "):
                    folder = Path(os.path.normpath(folder / line.removeprefix("cd ")))
                    continue
                done = subprocess.run(["sh", "-c", line], cwd=folder, env=env, capture_output=True, text=True)
                print(f"$ {line}\n{done.stdout}{done.stderr}[exit {done.returncode}]")
                out += done.stdout + done.stderr
                codes.append(done.returncode)
        elif kind == "text":
            assert [line for line in text.splitlines() if line not in out] == [], out
        else:
            assert kind == "diff", f"the reader is not told what to do with:\n{text}"
            old, new = (line[1:] for line in text.splitlines())
            worker = folder / "worker.py"
            worker.write_text(worker.read_text().replace(old, new))
    return codes, folder
