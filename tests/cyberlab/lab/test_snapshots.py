"""`cache_init`: a folder that was used is made as `init` left it."""

import json
import mmap
import os
import shutil
import tempfile
from pathlib import Path

import pytest

from cyberlab.runtimes.snapshots import make_equal


def contents(folder):
    return {
        path.relative_to(folder): (
            path.lstat().st_mode,
            path.readlink() if path.is_symlink() else path.is_file() and path.read_bytes(),
        )
        for path in folder.rglob("*")
    }


@pytest.mark.parametrize("place", [None, *filter(os.path.isdir, ["/dev/shm"])])
def test_every_kind_of_change_is_undone(place):
    with tempfile.TemporaryDirectory(dir=place) as root:
        source, copy, outside = (Path(root, name) for name in ("source", "copy", "outside"))
        for folder in (source / "folder", source / "led-away", copy, outside):
            folder.mkdir(parents=True)
        for name in ("same", "edited", "mapped", "removed", "closed", "replaced", "folder/inner", "led-away/x"):
            (source / name).write_text("as init left it")
            os.utime(source / name, (1, 1))
        (source / "link").symlink_to("same")
        make_equal(str(source), str(copy))
        untouched = (copy / "same").stat().st_ctime_ns

        (copy / "edited").write_text("AS INIT LEFT IT")
        with (copy / "mapped").open("r+b") as file, mmap.mmap(file.fileno(), 0) as memory:
            memory[0] = memory[0] - 32
        (copy / "closed").chmod(0o400)
        for name in ("removed", "replaced"):
            (copy / name).unlink()
        (copy / "replaced/new").mkdir(parents=True)
        (copy / "folder/new").touch()
        shutil.rmtree(copy / "led-away")
        (copy / "led-away").symlink_to(outside)
        make_equal(str(source), str(copy))

        assert contents(copy) == contents(source)
        assert ((copy / "same").stat().st_ctime_ns, contents(outside)) == (untouched, {})


@pytest.mark.slow
@pytest.mark.parametrize(("env", "inits"), [({"PORT": "{{ port }}"}, 1), ({"KEY": "{{ secrets.key }}"}, 3)])
def test_init_runs_again_only_if_its_inputs_differ(project, env, inits):
    service = {
        "init": ["sh", "-c", 'echo >>"$0"; echo new >state', "{{ lab_dir }}/inits"],
        "cache_init": True,
        "command": ["sleep", "60"],
        "files": {"port": "{{ port }}"},
        "env": env,
    }
    tasks = [
        {"file": {"service": "db", "path": "port"}, "expect": {"text": "{{ services.db.port | string }}"}},
        {"file": {"service": "db", "path": "state"}, "expect": {"text": "new\n"}},
        {"file": {"service": "db", "path": "state", "content": "old\n"}},
    ]

    ran = project.play(
        json.dumps([{"lab": {"secrets": ["key"], "services": {"db": service}}, "tasks": tasks}] * 3)
    )

    assert (ran.code, (project.folder / "inits").read_text().count("\n")) == (0, inits), ran.out
