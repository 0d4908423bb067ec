"""`cyberlab up`."""

import sys
from pathlib import Path
from typing import Any

import click

from cyberlab.commands import options
from cyberlab.commands.hold import Hold
from cyberlab.lab.connections.pool import Pool
from cyberlab.model.errors import BadUsage, suggestion
from cyberlab.playbook import discovery, document
from cyberlab.playbook.labfile import bundled_labs
from cyberlab.playbook.load import load, load_lab
from cyberlab.playbook.play import Options
from cyberlab.report.terminal import Terminal
from cyberlab.system.interruption import run_until_interrupted


@click.command("up")
@click.argument("name", metavar="LAB")
@options.extra_vars
@options.secrets
@options.overlay
@click.option(
    "--play", "number", type=click.IntRange(1), default=1, help="Which play of a playbook.  [default: 1]"
)
def main(
    name: str, extra_vars: dict[str, Any], secrets: dict[str, str], overlay: Path | None, number: int
) -> None:
    """Hold a lab open on this machine until Ctrl-C, to try it by hand. It leaves no evidence.

    LAB is a bundled lab such as identity, or a lab file. It may also be a playbook, such as examples/tour:
    then a play runs first, and its lab stays open as the play left it, whether it passed or not.
    """
    path = _find(name).resolve()
    given, is_lab = Options(extra_vars, secrets, overlay), isinstance(document.read(path).value, dict)
    plays = [load_lab(path, given)] if is_lab else load(path, given)
    if number > len(plays):
        raise BadUsage(f"{name} has no play {number}; its last is {len(plays)}")
    if plays[number - 1].lab.compose:
        raise BadUsage("`up` cannot hold a Compose lab open, since nothing outside that lab can reach it")
    hold = Hold(Pool("local"), Terminal(one_at_a_time=True, quiet=False), judged=not is_lab)
    run_until_interrupted(hold.run(plays[number - 1]), hold.pool.close)
    sys.exit(hold.verdict.exit_code)


def _find(name: str) -> Path:
    if Path(name).is_file():
        return Path(name)
    known = bundled_labs()
    if name not in known:
        known |= discovery.bundled_playbooks()
    if name not in known:
        hint = discovery.similar_file(name) or suggestion(name, known)
        raise BadUsage(f"{name} is not a file, a bundled lab or a bundled playbook. {hint}")
    return known[name]
