"""However a local run ends, nothing is left running and the private state is gone."""

import ctypes
import json
import os
import signal
import uuid
from contextlib import suppress
from pathlib import Path

import pytest

from tests.support import eventually

pytestmark = pytest.mark.slow

PLAYBOOK = """
- lab:
    extends: identity
    services:
      stubborn:
        command: [sh, -c, "trap '' TERM INT HUP; setsid sleep 600 & sleep 600"]
  tasks:
    - assert: {that: true}
    - command: [sh, -c, "touch {{ flag }}; sleep {{ seconds }}"]
- lab: identity
  tasks: [{assert: {that: true}}]
"""


def processes_under(folder):
    """The fork server has the state folder in its arguments, and the others in their environment."""
    found = []
    for process in Path("/proc").glob("[0-9]*"):
        with suppress(OSError):
            if str(folder).encode() in (process / "environ").read_bytes() + (process / "cmdline").read_bytes():
                found.append(int(process.name))
    return found


@pytest.fixture
def private(tmp_path):
    (tmp_path / "private").mkdir()
    return tmp_path / "private"


@pytest.fixture
def start(project, private):
    def start(seconds):
        flag = project.folder / "flag"
        arguments = [
            "run",
            project.write("play.yaml", PLAYBOOK),
            "-e",
            f"flag={flag}",
            "-e",
            f"seconds={seconds}",
        ]
        runner = project.start(*arguments, env={"TMPDIR": str(private)}, start_new_session=True)
        eventually(flag.exists, "the play to be under way")
        return runner

    return start


def assert_nothing_is_left(private):
    eventually(lambda: not processes_under(private), "the lab's processes to end")
    eventually(lambda: not any(private.iterdir()), "its state to go")  # only root can see the supervisor


def test_after_success(start, private):
    with start(0) as runner:
        assert runner.wait(60) == 0

    assert (processes_under(private), list(private.iterdir())) == ([], [])


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP], ids=lambda n: n.name)
def test_an_interrupted_run_leaves_only_its_bundle(project, start, private, number):
    with start(600) as runner:
        assert len(processes_under(private)) >= 5
        os.killpg(runner.pid, number)
        assert runner.wait(60) == 3
        assert "1 inconclusive, 1 not run" in runner.stdout.read()

    (bundle,) = project.bundles()
    assert (processes_under(private), list(private.iterdir())) == ([], [])
    assert json.loads((bundle / "manifest.json").read_text())["reasons"] == ["the run was interrupted"]
    assert (bundle / "action-history.json").exists()
    assert project.cyberlab("verify", bundle).code == 0


def test_after_sigkill_of_the_runner(start, private):
    with start(600) as runner:
        os.killpg(runner.pid, signal.SIGKILL)

    assert_nothing_is_left(private)


def test_after_sigkill_of_the_supervisor(start, private):
    with start(600) as runner:
        (supervisor,) = Path(f"/proc/{runner.pid}/task/{runner.pid}/children").read_text().split()
        os.kill(int(supervisor), signal.SIGKILL)
        assert runner.wait(60) == 3
        assert "supervisor went away" in runner.stdout.read()

    assert_nothing_is_left(private)


def test_nothing_of_the_callers_environment_reaches_the_lab(project):
    inherited = {"CYBERGUARD_EXECUTION_MODE": "simulation", "KUBECONFIG": "/nowhere", "HTTP_PROXY": "unused"}

    ran = project.play(
        """
        - lab: identity
          tasks:
            - command: [env]
              expect:
                that: response.stdout is search("PATH=") and response.stdout is not search("CYBER|KUBE|PROXY")
        """,
        env=inherited,
    )

    assert ran.code == 0, ran.out
    assert project.cyberlab("run", "identity/lifecycle", env=inherited).code == 0


SHARING = '''
"""Makes memory of both kinds in a daemon, and attaches to some that is not its own."""
import ctypes, mmap, os, time

def attach(name, segment):
    file = os.open(f"/dev/shm/{name}", os.O_RDWR | os.O_CREAT, 0o600)
    os.ftruncate(file, 4096)
    ctypes.CDLL(None).shmat(segment, None, 0)
    return mmap.mmap(file, 4096)

def main():
    if not os.fork():
        os.setsid()
        name, segment = os.environ["NAME"], ctypes.CDLL(None).shmget(0, 4096, 0o600)
        mapped = attach(f"{name}-earlier", int(os.environ["EARLIER"])), attach(f"{name}-own", segment)
        with open(os.environ["MADE"], "w") as made:
            made.write(str(segment))
    time.sleep(600)

main()
'''
LIBC = ctypes.CDLL(None)


def segments():
    return {int(line.split()[1]) for line in Path("/proc/sysvipc/shm").read_text().splitlines()[1:]}


@pytest.mark.parametrize("ending", ["success", "SIGKILL"])
def test_the_labs_shared_memory_goes_and_no_other(project, private, request, ending):
    name, made, go = f"cyberlab-test-{uuid.uuid4()}", project.folder / "made", project.folder / "go"

    def make(when):
        (file := Path(f"/dev/shm/{name}-{when}")).touch()
        request.addfinalizer(file.unlink)
        segment = LIBC.shmget(0, 4096, 0o600)
        request.addfinalizer(lambda: LIBC.shmctl(segment, 0, None))
        return segment

    def files():
        return {path.name.removeprefix(f"{name}-") for path in Path("/dev/shm").glob(f"{name}-*")}

    earlier = make("earlier")
    entry = {"command": ["python", "-c", SHARING], "env": {"NAME": name, "EARLIER": earlier, "MADE": str(made)}}
    wait = {"command": ["sh", "-c", f"until test -e {go}; do sleep 0.01; done"], "expect": {"rc": 0}}
    plays = [  # the first leaves an idle fork server beside the second's
        {"lab": {"services": {"app": {"python": "signal:pause"}}}, "tasks": [{"assert": {"that": "true"}}]},
        {"lab": {"services": {"app": entry}}, "tasks": [wait]},
    ]

    with project.start(
        "run", project.write("play.yaml", json.dumps(plays)), env={"TMPDIR": str(private)}
    ) as runner:
        own = int(eventually(lambda: made.exists() and made.read_text(), "the service to make its memory"))
        meanwhile = make("meanwhile")
        assert (own in segments(), "own" in files()) == (True, True)
        go.touch() if ending == "success" else runner.kill()
        assert runner.wait(60) == (0 if ending == "success" else -signal.SIGKILL)

    assert_nothing_is_left(private)
    assert (segments() & {earlier, own, meanwhile}, files()) == ({earlier, meanwhile}, {"earlier", "meanwhile"})
