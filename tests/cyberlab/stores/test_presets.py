"""Each preset starts a real server, here and in the container, where no service can look into another."""

import json
import os
import shutil
import subprocess
import sys

import pytest

from tests.support import BIN, lacking

pytestmark = pytest.mark.slow

PUBLISH = """
import pika, sys
channel = pika.BlockingConnection(pika.URLParameters(sys.argv[1])).channel()
channel.confirm_delivery()
print(channel.queue_declare("jobs", durable=True).method.message_count)
channel.basic_publish("", "jobs", b"job", pika.BasicProperties(delivery_mode=2))
"""

OPEN_EACH = """
import sys
for name in ("environ", "mem", "fd/0"):
    try:
        open(f"/proc/{open(sys.argv[1]).readline().strip()}/{name}").close()
        print("open")
    except PermissionError:
        print("closed")
"""

SLEEPER = {"command": ["sh", "-c", "echo $$ >pid; exec sleep 60"], "ready": ["test", "-s", "pid"]}
SLEEPERS_PID = "{{ services.sleeper.data_dir }}/pid"
POSTGRES_PID = "{{ services.db.data_dir }}/data/postmaster.pid"


def play(services, *tasks, **lab):
    return {"lab": {"services": services, **lab}, "tasks": tasks}


def passes(project, *plays, connection="local"):
    ran = project.play(json.dumps(plays, indent=1), "-c", connection)
    assert ran.code == 0, ran.out


def prints(text, *argv):
    return {"command": argv, "expect": {"stdout": text}}


def restart(name):
    return {"service": {"name": name, "state": "restarted"}}


def looks_into(pid_file, finding):
    return prints("\n".join([finding] * 3), "python", "-c", OPEN_EACH, pid_file)


def outlives_a_kill_in_rabbitmq():
    publish = ("python", "-c", PUBLISH, "{{ services.mq.url }}")
    return prints("0", *publish), restart("mq"), prints("1", *publish)


def outlives_a_kill_in_postgres():
    write = {"sql": {"service": "db", "query": "CREATE TABLE t (n int); INSERT INTO t VALUES (1)"}}
    read = {"sql": {"service": "db", "query": "SELECT n FROM t"}, "expect": {"rows": [{"n": 1}]}}
    return write, restart("db"), read


def test_rabbitmq_keeps_a_confirmed_message_through_a_kill(project):
    if not shutil.which("rabbitmq-server", path=f"{os.environ['PATH']}:/usr/sbin"):
        lacking("rabbitmq-server is not installed")
    passes(project, play({"mq": {"use": "rabbitmq"}}, *outlives_a_kill_in_rabbitmq()))


def test_a_later_lab_gets_a_copy_of_the_first_cluster_without_its_rows(project):
    if not shutil.which("psql"):
        lacking("PostgreSQL is not installed")
    query = "SELECT system_identifier FROM pg_control_system()"
    note = {"command": ["sh", "-c", f"psql -Atc '{query}' {{{{ services.db.url }}}} >>{project.folder}/ids"]}
    passes(project, *[play({"db": {"use": "postgres"}}, *outlives_a_kill_in_postgres(), note)] * 2)
    first, second = (project.folder / "ids").read_text().split()
    assert first == second


@pytest.mark.docker
def test_postgres_runs_in_the_container_and_no_sibling_can_look_into_it(project):
    """A watched disk lifts the seal, so that the files in /proc are no longer root's and Landlock is left."""

    def postgres(watch_disk, owner):
        return play(
            {"db": {"use": "postgres", "watch_disk": watch_disk}},
            *outlives_a_kill_in_postgres(),
            prints(owner, "sh", "-c", f"stat -c %U /proc/$(head -n 1 {POSTGRES_PID})/environ"),
            looks_into(POSTGRES_PID, "closed"),
            prints("", "ls", "/dev/shm"),
        )

    passes(project, postgres(False, "root"), postgres(True, "lab"), connection="docker")


@pytest.mark.docker
@pytest.mark.soak
def test_all_presets_run_in_an_image_that_a_dockerfile_extends(project):
    project.write("Dockerfile", "FROM cyberguard/lab:local\nUSER root\nRUN redis-cli --version >/etc/seen\n")
    services = {
        "db": {"use": "postgres"},
        "cache": {"use": "redis"},
        "mq": {"use": "rabbitmq"},
        "sleeper": SLEEPER | {"packages": ["python3-pika"]},
    }
    redis = ("redis-cli", "-u", "{{ services.cache.url }}", "INCR", "n")
    tasks = (
        *outlives_a_kill_in_postgres(),
        *outlives_a_kill_in_rabbitmq(),
        *(prints("1", *redis), restart("cache"), prints("2", *redis)),
        prints("1", "grep", "-c", "redis-cli", "/etc/seen"),
    )
    passes(project, play(services, *tasks, dockerfile="Dockerfile"), connection="docker")


@pytest.mark.docker
def test_a_missing_server_says_how_to_install_it(project):
    packages = {"postgres": "postgresql", "redis": "redis-server", "rabbitmq": "rabbitmq-server"}
    plays = [play({"server": {"use": use, "packages": []}}, prints("", "true")) for use in packages]
    ran = project.play(json.dumps(plays), "-c", "docker")
    assert ran.code == 3, ran.out
    assert [name for name in packages.values() if f"apt-get install {name}," not in ran.out] == []


@pytest.mark.parametrize("name", ["--allow-unauthenticated", "a b", "$(id)", "python3-", "./local.deb", ""])
def test_a_package_is_a_name_and_nothing_else(project, name):
    ran = project.play(json.dumps([play({"db": {"use": "postgres", "packages": [name]}}, prints("", "true"))]))
    assert (ran.code, "the name of a Debian package" in ran.out) == (2, True), ran.out


@pytest.mark.parametrize(("options", "finding"), [(["--no-new-privs"], "closed"), ([], "open")])
def test_landlock_alone_closes_a_program_that_is_not_sealed(project, options, finding):
    """Without `no-new-privs` there is no Landlock, which shows that nothing else closes it."""
    move = prints("", "python", "-c", "import os; os.makedirs('a/b'); os.rename('a/b', 'b')")
    project.write(
        "play.yaml", json.dumps([play({"sleeper": SLEEPER}, looks_into(SLEEPERS_PID, finding), move)])
    )
    powerless = ["--bounding-set=-all"] * (os.getuid() == 0)
    done = subprocess.run(
        ["setpriv", *options, *powerless, BIN / "cyberlab", "run", "play.yaml"],
        cwd=project.folder,
        env=project.env,
        capture_output=True,
        text=True,
        timeout=60,
    )
    assert done.returncode == 0, done.stdout + done.stderr


def test_without_landlock_an_unsealed_lab_is_refused(tmp_path):
    command = [sys.executable, "-m", "cyberlab.supervisor", tmp_path, "--unsealed"]
    done = subprocess.run(command, input="", capture_output=True, text=True, timeout=60)
    assert (done.returncode, "offers no Landlock" in done.stderr) == (1, True)
