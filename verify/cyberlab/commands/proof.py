"""`cyberlab proof`."""

import os
import time
from pathlib import Path

import click

from cyberlab.commands import options
from cyberlab.evidence import documents
from cyberlab.evidence.keys import Keys, replace
from cyberlab.model.errors import CouldNotRun
from cyberlab.model.verdict import Verdict
from cyberlab.proof import definition, scan
from cyberlab.proof.prover import Prover
from cyberlab.report.terminal import Terminal
from cyberlab.report.wording import count
from cyberlab.system import bundled, linux


@click.command("proof")
@click.argument("file", type=options.YAML_FILE, default=bundled.PLAYBOOKS / "proof.yaml")
@click.option("--fast", is_flag=True, help="Leave out the parts that need Docker.")
@click.option(
    "--artifacts",
    type=options.FOLDER,
    default="artifacts/proof",
    show_default=True,
    help="Where the report and the bundles go.",
)
@options.keys
@click.option(
    "--jobs",
    type=click.IntRange(1, 256),
    default=os.cpu_count() or 1,
    help="Parts to run at once.  [default: one for each core]",
)
def main(file: Path, fast: bool, artifacts: Path, keys: Keys, jobs: int) -> None:
    """Run the parts of a proof on one clean commit, and write proof.json, or with --fast, proof-fast.json.

    There is no report unless every part passed and nothing was left behind. FILE is a proof of your own.
    """
    started, terminal = time.monotonic(), Terminal(one_at_a_time=True, quiet=False)
    linux.hide_memory()  # the environment may hold the signing key
    masker = scan.secrets_in(os.environ)
    for name in [name for name in os.environ if name.startswith("CYBERGUARD_") or name == "KUBECONFIG"]:
        del os.environ[name]

    def say(phase: str, text: str) -> None:
        terminal.write(f"{terminal.style(f'{phase:>9}')}  {text}")

    path = artifacts / ("proof-fast.json" if fast else "proof.json")
    try:
        path.unlink(missing_ok=True)  # an earlier report must not be taken for this run's
        report = Prover(definition.read(file, fast=fast), artifacts, keys, masker, say).prove(jobs)
        replace(path, documents.pretty(report), 0o666)
    except OSError as error:
        raise CouldNotRun(f"cannot use {error.filename or artifacts}: {error.strerror}") from None
    checks = count(sum(part.checks_passed for part in report.parts), "check")
    tally = f"{checks} in {count(len(report.parts), 'part')}, in {time.monotonic() - started:.1f} s"
    terminal.write(f"{terminal.style('PROVED', Verdict.PASSED, bold=True)}  {tally}  {path}")
