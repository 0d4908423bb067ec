"""A Compose lab reaches nothing but its proxy, leaves the team's own stack alone, and leaves nothing behind."""

import os
import signal
import socket
import subprocess
import uuid
from contextlib import contextmanager

import docker
import pytest
import testinfra

from tests.cyberlab.test_docker_endings import assert_nothing_is_left, relay_holding
from tests.hardening.compose import program
from tests.hardening.engine import watchdog_of
from tests.support import eventually

pytestmark = [pytest.mark.docker, pytest.mark.slow]

HOLDING = """
- lab: {compose: compose.yaml}
  tasks:
    - {http: {service: api, method: POST, path: /orders}, expect: {status: 201}}
    - command: {service: api, argv: [sh, -c, "touch /ready; until [ -e /done ]; do sleep 0.1; done"]}
"""


@contextmanager
def team_s_own_stack(team):
    command = [*program(), "-p", f"cyberlab-test-{uuid.uuid4().hex[:12]}"]

    def compose(*arguments):
        return subprocess.check_output([*command, *arguments], cwd=team.folder, env=team.env, text=True).split()

    try:
        compose("up", "--detach")
        yield {name: docker.from_env().containers.get(*compose("ps", "-q", name)) for name in ("api", "bank")}
    finally:
        compose("down", "--volumes", "--timeout", "0")


def held(runner):
    """The lab's containers by what their names add to the supervisor's, once the play has reached its wait."""
    _, lab = watchdog_of(runner)

    def containers():
        assert runner.poll() is None, runner.stdout.read()
        found = docker.from_env().containers.list(filters={"name": lab}, ignore_removed=True)
        found = {each.name.removeprefix(lab).strip("-"): each for each in found}
        return (
            "api-service" in found and not found["api-service"].exec_run("test -e /ready").exit_code and found
        )

    return eventually(containers, "the play to reach its wait", 120)


def reaches(container, host, port):
    connect = "import socket, sys; socket.create_connection((sys.argv[1], int(sys.argv[2])), 0.5)"
    return (
        testinfra.get_host(f"docker://{container.id}")
        .run("python -c %s %s %s", connect, host, str(port))
        .succeeded
    )


def network_of(container):
    (network,) = container.attrs["NetworkSettings"]["Networks"].values()
    return network


def test_a_service_reaches_the_proxy_alone_and_the_team_s_stack_is_untouched(team):
    """The team's own stack is the control: there each of these connections is made."""
    team.write("play.yaml", HOLDING)
    with (
        socket.create_server(("", 0)) as on_the_host,
        team_s_own_stack(team) as theirs,
        team.start("run", "play.yaml") as runner,
    ):
        try:
            lab, port = held(runner), on_the_host.getsockname()[1]
            api, their_bank = lab["api-service"], network_of(theirs["bank"])["IPAddress"]
            assert reaches(theirs["api"], network_of(theirs["api"])["Gateway"], port)
            assert reaches(theirs["api"], their_bank, 8000)

            own, banks = (network_of(lab[f"{number}-holder"])["IPAddress"] for number in "01")
            prefix = own.rpartition(".")[0]
            assert reaches(api, "bank", 8000)
            assert not reaches(api, f"{prefix}.1", port), "the host, at the gateway"
            assert not reaches(api, banks, 8000), "round the proxy"
            assert not reaches(api, their_bank, 8000)

            inside = testinfra.get_host(f"docker://{api.id}")
            assert sorted(inside.file("/sys/class/net").listdir()) == ["eth0", "lo"]
            assert "eth0" not in inside.file("/proc/net/if_inet6").content_string
            assert inside.check_output("getent hosts bank").startswith(f"{prefix}.")
            capabilities = int(inside.check_output("grep CapBnd /proc/self/status").split()[1], 16)
            assert not capabilities & (1 << 12 | 1 << 13 | 1 << 21), "NET_ADMIN, NET_RAW or SYS_ADMIN"
            supervisor = testinfra.get_host(f"docker://{lab[''].id}")
            assert supervisor.file("/proc/sys/net/ipv4/ip_forward").content_string.strip() == "0"
            assert "CapBnd:\t0000000000000000" in supervisor.file("/proc/1/status").content_string
            for container in lab.values():
                assert {mount["Type"] for mount in container.attrs["Mounts"]} <= {"volume"}
                assert not container.attrs["HostConfig"]["PortBindings"]
            api.exec_run("touch /done")
            out, _ = runner.communicate(timeout=120)
        finally:
            runner.terminate()
        assert (runner.returncode, "1 of 1 checks passed" in out) == (3, True), out
        assert "only a name leads to another service" in out, "the calls that went nowhere are on record"
        count = "import sqlite3; print(*sqlite3.connect('bank.db').execute('SELECT count(*) FROM charges'))"
        assert theirs["bank"].exec_run(["python", "-c", count]).output == b"(0,)\n"


@pytest.mark.parametrize("number", [signal.SIGKILL, pytest.param(signal.SIGINT, marks=pytest.mark.soak)])
def test_nothing_is_left_after_a_signal_during_a_play(team, number):
    team.write("play.yaml", HOLDING)
    with team.start("run", "play.yaml", start_new_session=True) as runner:
        watchdog, name = watchdog_of(runner)
        held(runner)
        os.killpg(runner.pid, number)
        assert_nothing_is_left(runner, watchdog, name, number)


@pytest.mark.soak
@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL], ids=lambda number: number.name)
@pytest.mark.parametrize("moment", ["/networks/create", "-holder HTTP", "-loader HTTP", "-service HTTP"])
def test_nothing_is_left_after_a_signal_while_the_engine_makes_something(team, moment, number):
    team.write("play.yaml", HOLDING)
    with (
        relay_holding(moment.encode()) as relay,
        team.start("run", "play.yaml", env={"DOCKER_HOST": f"unix://{relay.server_address}"}) as runner,
    ):
        watchdog, name = watchdog_of(runner)
        assert relay.holding.wait(120)
        runner.send_signal(number)
        relay.released.set()
        assert relay.answered.wait(60)
        assert_nothing_is_left(runner, watchdog, name, number)
