"""A service that starts from a template must not be able to tell."""

import json
import shutil
import sys
import sysconfig
import venv
from itertools import groupby
from operator import itemgetter
from pathlib import Path

import pytest

from cyberlab.runtimes.warm.program import Program, recognise
from tests.cyberlab.explore.summaries import assert_covered_and_clean, explore

LIBRARIES = {
    "plain": "import time; __imported__ = time.monotonic()  # a name that no digest covers",
    "teams": "import time; __imported__ = time.monotonic()",
    "portly": "import os; PORT = os.environ.get('PORT')",
    "uses_portly": "from portly import PORT; URL = f'http://localhost:{PORT}'",
    "rooted": "import os; FOLDER = os.getcwd() + '/etc'\nclass Settings: folder = os.path.expanduser('~')",
    "moody": "import os; MOOD = os.environ.get('MOOD')",
    "chancy": "import uuid; ID = uuid.uuid4().hex",
    "threaded": "import threading; THREAD = threading.Timer(99, print); THREAD.start()",
    "writer": "FILE = 'written'; open(FILE, 'w').close()",
    "settings": "TRIES, MORE = 1, {'tries': 1}",
    "tuned": "import settings\ndef tries(tries=settings.TRIES): return tries",
    "tuned_too": "import settings\nclass Client: tries = settings.MORE['tries']",
    "lister": "import glob; FOUND = glob.glob('writ*')",
    "seeded": "import random; DICE = random.Random()",
    "arguing": "import sys; ARGUMENTS = sys.argv[1:]",
    "binder": "import socket; connect = socket.create_connection",
}
on_linux = pytest.mark.skipif(sys.platform != "linux", reason="only Linux has warm starts")


@pytest.fixture
def python(project):
    """Of an environment that has the libraries, and has not this package."""
    venv.create(home := project.folder / "venv", symlinks=True)
    packages = Path(sysconfig.get_path("purelib", "venv", {"base": str(home)}))
    for name, code in LIBRARIES.items():
        (packages / f"{name}.py").write_text(code)
    (packages / "teams-1.dist-info").mkdir()
    (packages / "teams-1.dist-info/direct_url.json").write_text("{}")
    (packages / "teams-1.dist-info/RECORD").write_text("teams.py,,\n")
    shutil.copy(Path(__file__).parent / "services/mirror.py", project.folder)
    return str(home / "bin/python")


def playbook(project, commands, **env):
    env |= {"PORT": "{{ port }}", "STARTS": "{{ lab_dir }}/starts", "PYTHONPATH": "{{ lab_dir }}"}
    services = {
        name: {"command": argv, "env": env | {"NAME": name}, "ready": "tcp"} for name, argv in commands.items()
    }
    play = {
        "lab": {"services": services},
        "tasks": [{"http": {"service": name, "method": "POST", "path": "/"}} for name in services],
        "invariants": [
            {"file": {"service": name, "path": "broken"}, "expect": {"exists": False}} for name in services
        ],
        "explore": {"retry_wait": 0, "faults": ["kill_callee_*"]},
    }
    return project.write("play.yaml", json.dumps([play]))


def starts_by(project, *keys):
    starts = [*map(json.loads, (project.folder / "starts").read_text().splitlines())]
    return [[*group] for _, group in groupby(sorted(starts, key=itemgetter(*keys)), itemgetter(*keys))]


@on_linux
@pytest.mark.slow
def test_a_warm_start_looks_like_a_cold_one(project, python):
    script = project.write("serve", f"#!{python} -B\n{(project.folder / 'mirror.py').read_text()}")
    script.chmod(0o755)
    commands = {
        "script": [python, "-O", "{{ lab_dir }}/mirror.py", "--port", "{{ port }}"],
        "module": [python, "-m", "mirror", "{{ data_dir }}"],
        "program": [str(script), "now"],
    }
    file = playbook(project, commands)
    assert project.cyberlab("run", file).code == 0, "which is cold"

    ran, summary = explore(project, file)

    assert_covered_and_clean(ran, summary)
    assert summary.warm == sorted(commands)
    for starts in starts_by(project, "service"):
        assert len(starts) == 1 + 2 + 6 + 2
        assert [json.loads(each["seen"]) for each in starts] == [json.loads(starts[0]["seen"])] * len(starts)
        assert len({each["imported"] for each in starts}) == 4, "cold, recorded, and from two templates"
        assert [len({each[key] for each in starts}) for key in ("id", "dice", "teams")] == [len(starts)] * 3
    everything = [each for starts in starts_by(project, "lab") for each in starts]
    in_labs = {(Path(each["lab"]).parents[1], each["hash"]) for each in everything}
    assert len(in_labs) == len(everything), "no two processes of a lab have one hash seed"


@on_linux
@pytest.mark.slow
@pytest.mark.parametrize(
    "if_warm", ["sys.exit()", "open('broken', 'w')"], ids=["no start", "a broken invariant"]
)
def test_a_play_that_goes_otherwise_warm_is_explored_cold(project, python, if_warm):
    tells = (
        f"import sys, time; began = time.monotonic(); import plain\nif plain.__imported__ < began: {if_warm}"
    )

    ran, summary = explore(project, playbook(project, {"api": [python, "-c", f"{tells}\nimport mirror"]}))

    assert_covered_and_clean(ran, summary)
    assert (summary.warm, summary.not_warm) == ([], ["api"])
    assert "api started cold" in ran.out


@on_linux
@pytest.mark.slow
def test_with_the_option_cold_nothing_is_imported_ahead(project, python):
    ran, summary = explore(project, playbook(project, {"api": [python, "-m", "mirror"]}), "--cold")

    assert_covered_and_clean(ran, summary)
    (starts,) = starts_by(project, "service")
    assert (summary.warm, len({each["imported"] for each in starts})) == ([], len(starts))


@pytest.mark.parametrize(
    ("command", "expected"),
    [
        ("python3 app.py -u", (["python3"], ["app.py", "-u"])),
        ("python3 -u -X dev -Werror -m app", (["python3", "-u", "-X", "dev", "-Werror"], ["-m", "app"])),
        ("./by-env x", (["python3"], ["./by-env", "x"])),
        ("python3 missing.py", None),
        ("python3 -S app.py", None),
        ("python3 -i", None),
        ("python3", None),
        ("python-shim app.py", None),
        ("python3.0 app.py", None),
        ("./by-sh", None),
        ("no-such-program", None),
    ],
)
def test_only_a_command_that_plainly_runs_python_is_recognised(tmp_path, command, expected):
    (tmp_path / "python3").symlink_to(sys.executable)
    scripts = {"app.py": "", "by-env": "#!/usr/bin/env python3", "by-sh": "#!/bin/sh", "python3.0": "#!/bin/sh"}
    for name, text in scripts.items():
        (tmp_path / name).write_text(text)
        (tmp_path / name).chmod(0o755)

    assert recognise(command.split(), str(tmp_path), tmp_path) == (expected and Program(*expected))
