"""`cyberlab up`."""

import sys
from pathlib import Path
from typing import Any

import click

from cyberlab.commands import options
from cyberlab.errors import BadUsage, suggestion
from cyberlab.interruption import run_until_interrupted
from cyberlab.lab.connections.pool import Pool
from cyberlab.playbook import discovery, document
from cyberlab.playbook.hold import Hold
from cyberlab.playbook.labfile import bundled_labs
from cyberlab.playbook.load import Loader, Play, load
from cyberlab.report.terminal import Terminal


@click.command("up")
@click.argument("name", metavar="LAB")
@options.extra_vars
@options.overlay
@click.option(
    "--play", "number", type=click.IntRange(1), default=1, help="Which play of a playbook.  [default: 1]"
)
def main(name: str, extra_vars: dict[str, Any], overlay: Path | None, number: int) -> None:
    """Hold a lab open on this machine until Ctrl-C, to try it by hand. It leaves no evidence.

    LAB is a bundled lab such as identity, or a lab file. It may also be a playbook, such as examples/tour:
    then a play runs first, and its lab stays open as the play left it, whether it passed or not.
    """
    path = _find(name).resolve()
    root = document.read(path)
    is_lab = isinstance(root.value, dict)
    plays = [_empty_play(root, extra_vars, overlay)] if is_lab else load(path, extra_vars, overlay)
    if number > len(plays):
        raise BadUsage(f"{name} has no play {number}; its last is {len(plays)}")
    hold = Hold(Pool("local"), Terminal(one_at_a_time=True, quiet=False), judged=not is_lab)
    run_until_interrupted(hold.run(plays[number - 1], extra_vars), hold.pool)
    sys.exit(hold.verdict.exit_code)


def _find(name: str) -> Path:
    if Path(name).is_file():
        return Path(name)
    known = bundled_labs()
    if name not in known:
        known |= discovery.bundled_playbooks()
    if name not in known:
        raise BadUsage(f"{name} is not a file, a bundled lab or a bundled playbook. {suggestion(name, known)}")
    return known[name]


def _empty_play(lab: document.Node, extra_vars: dict[str, Any], overlay: Path | None) -> Play:
    loader = Loader(lab.source, {}, [document.MAX_NODES - lab.size])
    layer = document.read(overlay.resolve()) if overlay else None
    return loader.play(lab.with_value({"lab": lab}), extra_vars, layer)
