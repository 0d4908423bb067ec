"""`cyberlab build`."""

import click

from cyberlab.lab.images import base, builder, compose, engine, programs, targets
from cyberlab.system import bundled


@click.command("build")
@click.argument("target", type=click.Choice([*targets.TAGS, "programs"]), default="lab")
@click.option("--pull", is_flag=True, help="Get the newest base image first, for Debian's latest fixes.")
def main(target: str, pull: bool) -> None:
    """Build a hardened image: `lab` (the default), or `cluster`, which adds Kubernetes and Prometheus.

    Only what changed is rebuilt. `cyberlab run -c docker` does this by itself when it has to.

    `programs` builds no image and needs no Docker. It fetches etcd, Kubernetes and Prometheus for this
    machine, so that `cyberlab up examples/outage` runs.
    """
    if target == "programs":
        click.echo(programs.install())
        return
    api = engine.connect()
    with engine.attempt(f"build {target}"):
        foundation = base.obtain(api, fresh=pull)
        image = builder.ensure(api, targets.bundled_target(target), foundation.id, again=True)
        if bundled.CHECKOUT:
            compose.prepare(bundled.CHECKOUT, foundation, engine.machine(api))
    click.echo(f"{targets.TAGS[target]} is {image.id}, on {foundation.name}")
