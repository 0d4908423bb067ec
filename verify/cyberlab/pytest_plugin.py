"""Collects playbooks as tests, so that pytest-xdist can spread them. It does nothing without `--cyberlab`.

pytest loads this in every session, so the rest of cyberlab is imported only once it is asked for.
"""

import shlex
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pytest

_PLAYBOOKS = pytest.StashKey[set[Path]]()


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("cyberlab")
    group.addoption("--cyberlab", action="store_true", help="collect playbooks as tests")
    group.addoption(
        "--cyberlab-explore",
        type=int,
        metavar="SHARDS",
        help="collect the playbooks that have invariants, and explore each as this many tests",
    )
    group.addoption(
        "--cyberlab-options", default="", metavar="TEXT", help="options for each, such as '-c docker -e k=v'"
    )


def pytest_configure(config: pytest.Config) -> None:
    if (shards := config.getoption("cyberlab_explore")) is not None and shards < 1:
        raise pytest.UsageError("--cyberlab-explore takes a number of shards, 1 or more")


def pytest_collect_file(file_path: Path, parent: pytest.Collector) -> pytest.Collector | None:
    if not (parent.config.getoption("cyberlab") or parent.config.getoption("cyberlab_explore")):
        return None
    found = parent.config.stash
    if _PLAYBOOKS not in found:
        found[_PLAYBOOKS] = _find(parent.config)
    return Playbook.from_parent(parent, path=file_path) if file_path.resolve() in found[_PLAYBOOKS] else None


def _find(config: pytest.Config) -> set[Path]:
    """What `cyberlab run` finds under pytest's arguments."""
    from cyberlab.model.errors import BadUsage
    from cyberlab.playbook import discovery
    from cyberlab.playbook.source import PlaybookError

    found: set[Path] = set()
    for argument in config.args:
        try:
            found.update(discovery.find([str(config.invocation_params.dir / argument.partition("::")[0])]))
        except PlaybookError as error:
            raise pytest.UsageError(str(error)) from None
        except BadUsage:  # a folder of other tests
            continue
    return {path for path in found if path.suffix.lower() in (".yaml", ".yml")}


class Playbook(pytest.File):
    def collect(self) -> Iterator["Command"]:
        shards = self.config.getoption("cyberlab_explore")
        if not shards:
            yield Command.from_parent(self, name="run", arguments=["run", "--quiet"])
        elif self._has_invariants():
            for shard in (f"{number}/{shards}" for number in range(1, shards + 1)):
                arguments = ["explore", "--quiet", "--jobs", "1", "--shard", shard]
                yield Command.from_parent(self, name=f"explore[{shard}]", arguments=arguments)

    def _has_invariants(self) -> bool:
        from cyberlab.playbook import document

        root = document.read(self.path)
        plays = root.value if isinstance(root.value, list) else []
        return any(isinstance(play.value, dict) and "invariants" in play.value for play in plays)


class Command(pytest.Item):
    def __init__(self, *, arguments: list[str], **more: Any) -> None:
        super().__init__(**more)
        self._arguments = arguments

    def runtest(self) -> None:
        """An inconclusive playbook fails too, since missing proof is never a pass."""
        options = shlex.split(self.config.getoption("cyberlab_options"))
        done = subprocess.run(
            [sys.executable, "-P", "-m", "cyberlab", *self._arguments, str(self.path), *options],
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            encoding="utf-8",
            errors="replace",
        )
        if done.returncode:
            pytest.fail(done.stdout.strip(), pytrace=False)
        self.add_report_section("call", "cyberlab", done.stdout)

    def reportinfo(self) -> tuple[Path, int, str]:
        return self.path, 0, f"{self.path.name} {self.name}"
