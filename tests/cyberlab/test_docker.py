import json
import os
import re
import shutil
import socket
import subprocess
import sys
import sysconfig
import zipfile

import docker
import pytest

from cyberlab import __version__
from cyberlab.lab.images import engine
from tests.hardening.engine import container_of, lab_image
from tests.support import BIN, ROOT

needs_engine = pytest.mark.docker
pytestmark = pytest.mark.slow


@needs_engine
def test_the_lifecycle_passes_and_its_bundle_names_the_image(project):
    ran = project.cyberlab("run", "identity/lifecycle", "-c", "docker")
    assert ran.code == 0, ran.out
    manifest = ran.read("manifest.json")
    assert [check["result"] for check in manifest["checks"]] == ["passed"] * 17
    assert manifest["ran_on"]["image"] == lab_image()
    below, above = (
        engine.connect().inspect_image(manifest["ran_on"][name])["RootFS"]["Layers"]
        for name in ("base_image", "image")
    )
    assert above[: len(below)] == below != above
    assert project.cyberlab("verify", "artifacts", "--require-passed").code == 0


@needs_engine
def test_a_wrong_expectation_fails_and_shows_no_secret(project):
    ran = project.play(
        """
        - name: A service blurts out its secret
          lab:
            secrets: [token]
            services:
              loud:
                command: [sh, -c, 'echo "it is $TOKEN"; touch said; exec sleep 60']
                env: {TOKEN: "{{ secrets.token }}"}
                ready: [test, -e, said]
          tasks:
            - debug: {msg: "backwards {{ secrets.token | reverse }}"}
            - command: {argv: [printenv, TOKEN], env: {TOKEN: "{{ secrets.token }}"}}
              expect: {stdout: something else}
        """,
        *("-c", "docker"),
    )
    assert (ran.code, ran.read("manifest.json")["verdict"]) == (1, "failed"), ran.out
    secret = re.search(r"backwards (\w{48})", ran.out)[1][::-1]
    kept = {path.name: path.read_text() for path in project.folder.glob("artifacts/**/*") if path.is_file()}
    assert kept["loud.log"].startswith("it is ")
    assert [name for name, text in (kept | {"output": ran.out}).items() if secret in text] == []


@needs_engine
def test_the_image_has_both_commands_and_the_mcp_extra():
    script = "cyberlab --version && cyberguard --version && python -c 'import mcp'"
    out = docker.from_env().containers.run(lab_image(), ["sh", "-c", script], network_mode="none", remove=True)
    assert out.decode().count(f"version {__version__}") == 2


@needs_engine
def test_the_stream_that_carries_secrets_is_not_logged(project):
    project.write("play.yaml", "- {name: It waits, lab: identity, tasks: [command: [sleep, '20']]}")
    with project.start("run", "play.yaml", "-c", "docker") as runner:
        try:
            with pytest.raises(docker.errors.APIError, match="does not support reading"):
                container_of(runner).logs()
        finally:
            runner.terminate()
            runner.communicate(timeout=60)


@needs_engine
def test_the_labs_folder_is_usable_and_unchangeable_whatever_its_modes(project):
    project.write("mon lab é/data/café.txt", "bonjour").chmod(0o600)
    project.write("mon lab é/.env", "HIDDEN=1")
    project.write("mon lab é/script", "#!/bin/sh\necho ran\n").chmod(0o700)
    shutil.copy(shutil.which("true"), project.folder / "mon lab é/program")
    (project.folder / "mon lab é").chmod(0o700)
    project.write(
        "mon lab é/play.yaml",
        """
        - name: The folder is there
          lab:
            services:
              idle: {command: [sleep, "60"], env: {HERE: "{{ lab_dir }}"}}
          tasks:
            - command: [cat, "{{ lab_dir }}/data/café.txt"]
              expect: {stdout: bonjour}
            - command: ["{{ lab_dir }}/script"]
              expect: {stdout: ran}
            - command: [stat, -c, "%a %U", "{{ lab_dir }}/program"]
              expect: {stdout: 751 root}
            - command: [test, -e, "{{ lab_dir }}/.env"]
              expect: {rc: 1}
            - command: [touch, "{{ lab_dir }}/new"]
              expect: {rc: 1}
            - command: [python3, -c, "print('x' * 3_000_000)"]
              expect: {that: response.stdout | length == 3000000}
        """,
    )
    ran = project.cyberlab("run", "mon lab é/play.yaml", "-c", "docker")
    assert ran.code == 0, ran.out


OWN_IMAGE = """
- name: The lab has its own program
  lab:
    dockerfile: Dockerfile
    secrets: [token]
    services:
      own:
        command: [/usr/local/bin/doze, "60"]
        env: {TOKEN: "{{ secrets.token }}"}
  tasks:
    - command: [cat, /etc/greeting]
      expect: {stdout: hello}
    - name: Its secret is safe
      command: [sh, -c, 'cat $(dirname $(grep -lx doze /proc/*/comm))/environ']
      expect: {rc: 1, that: "'Permission denied' in response.stderr"}
    - command: [stat, -c, "%a", /usr/local/bin/doze]
      expect: {stdout: "755"}
    - command: [id, -u]
      expect: {stdout: "10001"}
"""


@needs_engine
def test_a_labs_dockerfile_extends_the_image_and_stays_hardened(project):
    project.write("greeting", "hello")
    lines = ["\ufeffFROM cyberguard/lab:local", "USER root", "COPY greeting /etc/"]
    lines += ["RUN install -m 4700 /usr/bin/sleep /usr/local/bin/doze"]
    project.write("Dockerfile", "\r\n".join(lines).encode())
    ran = project.play(OWN_IMAGE, "-c", "docker")
    assert ran.code == 0, ran.out
    again = project.play(OWN_IMAGE, "-c", "docker")
    assert (again.code, "Building" in again.out) == (0, False)


@needs_engine
@pytest.mark.parametrize(
    ("dockerfile", "messages"),
    [
        ("FROM debian\n", ["FROM cyberguard/lab:local"]),
        (
            "FROM cyberguard/lab:local\nRUN touch /etc/x\n",
            ["did not build", "Permission denied", "USER root"],
        ),
        ("FROM cyberguard/lab:local\nRNU true\n", ["line 2", "RNU"]),
    ],
)
def test_a_bad_dockerfile_is_explained(project, dockerfile, messages):
    project.write("Dockerfile", dockerfile)
    ran = project.play(OWN_IMAGE, "-c", "docker")
    assert ran.code == 3, ran.out
    assert [message for message in messages if message not in ran.out] == []
    assert "Traceback" not in ran.out


@pytest.fixture(params=["not installed", "stopped", "forbidden"])
def no_engine(request, tmp_path_factory):
    """How to start a command that meets such an engine, and what it should say."""
    folder = tmp_path_factory.mktemp("engine")
    env, prefix = {"DOCKER_HOST": f"unix://{folder}/socket", "PATH": str(folder)}, []
    if request.param == "not installed":
        return prefix, env, ["Docker is not installed", "install"]
    (folder / "docker").touch(0o755)
    with socket.socket(socket.AF_UNIX) as dead:
        dead.bind(f"{folder}/socket")
    if request.param == "stopped":
        return prefix, env, ["is not running", "systemctl start docker"]
    (folder / "socket").chmod(0)
    if os.getuid() == 0:
        prefix = [shutil.which("setpriv"), "--bounding-set=-dac_override"]
    return prefix, env, ["not allowed", "usermod -aG docker"]


@pytest.mark.parametrize("command", ["run identity/lifecycle -c docker", "build", "doctor"])
def test_without_an_engine_the_message_says_what_to_do(project, no_engine, command):
    prefix, env, messages = no_engine
    done = subprocess.run(
        [*prefix, BIN / "cyberlab", *command.split()],
        cwd=project.folder,
        env=project.env | env,
        capture_output=True,
        text=True,
        timeout=60,
    )
    out = done.stdout + done.stderr
    assert done.returncode == 3, out
    assert [message for message in [*messages, "-c local"] if message not in out] == []
    assert "Traceback" not in out


@needs_engine
def test_doctor_passes_a_machine_that_can_run_labs(project):
    lab_image()
    ran = project.cyberlab("doctor")
    assert ran.code == 0, ran.out
    assert "cyberguard/lab:local is built from this source" in ran.out


@needs_engine
def test_doctor_finds_a_keys_folder_that_cannot_be_made(project):
    ran = project.cyberlab("doctor", "--keys", project.write("file", "") / "keys")
    assert ran.code == 3
    assert "missing   keys cannot be kept" in ran.out


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    """A built wheel in an environment of its own, which borrows only the dependencies of this one."""
    folder = tmp_path_factory.mktemp("installed")
    pip = [sys.executable, "-m", "pip", "--quiet"]
    subprocess.run([*pip, "wheel", "--no-deps", "--wheel-dir", folder, ROOT], check=True)
    (wheel,) = folder.glob("*.whl")
    assert not [name for name in zipfile.ZipFile(wheel).namelist() if name.endswith((".whl", ".env"))]
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", folder], check=True)
    subprocess.run([*pip, "--python", folder / "bin/python", "install", "--no-deps", wheel], check=True)
    (packages,) = folder.glob("lib/*/site-packages")
    (packages / "dependencies.pth").write_text(sysconfig.get_path("purelib"))
    return folder / "bin/cyberlab"


def test_an_installed_wheel_runs_outside_the_checkout(installed, project, connection):
    done = subprocess.run(
        [installed, "run", "identity/lifecycle", "-c", connection],
        cwd=project.folder,
        env=project.env | {"PYTHONDEVMODE": "1"},  # shows the errors at exit that Python 3.13 always does
        capture_output=True,
        text=True,
        timeout=600,
    )
    assert done.returncode == 0, done.stdout + done.stderr
    assert "17 of 17 checks passed" in done.stdout
    assert [word for word in ("Traceback", "Warning") if word in done.stderr] == [], done.stderr
    (bundle,) = project.bundles()
    assert json.loads((bundle / "source-tree.json").read_bytes())["origin"] == "exported_source"
