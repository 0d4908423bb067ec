"""`python -m tests.bench [NAME...]` prints a table row for each measurement."""

import os
import platform
import sys
import tempfile
from importlib import import_module
from pathlib import Path

NAMES = (
    "checks",
    "workflow",
    "history",
    "waiting",
    "verification",
    "exploration",
    "first_violation",
    "links",
    "presets",
    "disk",
    "compose",
    "intake",
    "commands",
    "memory",
)

chosen = sys.argv[1:] or NAMES
if unknown := set(chosen) - set(NAMES):
    sys.exit(f"there is no benchmark {min(unknown)}; there are: {', '.join(NAMES)}")
print(f"{os.cpu_count()} cores, {platform.system()} {platform.machine()}, Python {platform.python_version()}\n")
print("| Work | Figures | Ratio | Target |\n|---|---|---|---|", flush=True)
for name in chosen:
    with tempfile.TemporaryDirectory(prefix="bench-") as folder:
        for row in import_module(f"tests.bench.{name}").rows(Path(folder)):
            print(row, flush=True)
