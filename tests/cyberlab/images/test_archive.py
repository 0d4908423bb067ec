import io
import tarfile

import pytest

from cyberlab.lab.images import archive
from cyberlab.model.errors import CouldNotRun


def tar(*members):
    data = io.BytesIO()
    with tarfile.open(fileobj=data, mode="w") as file:
        for name, kind in members:
            entry = tarfile.TarInfo(name)
            entry.type, entry.linkname, entry.mode = kind, "../outside", 0o4777
            file.addfile(entry)
    return [data.getvalue()]


def test_what_is_packed_comes_back(tmp_path):
    (tmp_path / "file").write_text("from a path")
    (copy := tmp_path / "copy").mkdir()
    with archive.packed({"top/logs/é.log": b"from bytes", "top/file": tmp_path / "file"}) as packed:
        archive.unpack(iter(lambda: packed.read(100), b""), copy)
    assert (copy / "logs/é.log").read_text() == "from bytes"
    assert (copy / "file").read_text() == "from a path"


@pytest.mark.parametrize(
    "member",
    [
        ("top/link", tarfile.SYMTYPE),
        ("top/link", tarfile.LNKTYPE),
        ("top/pipe", tarfile.FIFOTYPE),
        ("top/../outside", tarfile.REGTYPE),
        ("/top/absolute", tarfile.REGTYPE),
    ],
)
def test_anything_but_a_plain_file_inside_is_refused(tmp_path, member):
    (copy := tmp_path / "copy").mkdir()
    with pytest.raises(CouldNotRun, match="not a plain file"):
        archive.unpack(tar(("top", tarfile.DIRTYPE), member), copy)
    assert list(tmp_path.rglob("*")) == [copy]


def test_modes_do_not_come_out_of_the_lab(tmp_path):
    archive.unpack(tar(("top/file", tarfile.REGTYPE)), tmp_path)
    assert not (tmp_path / "file").stat().st_mode & 0o7111


@pytest.mark.parametrize(
    ("name", "content", "mode", "packed_as"),
    [
        ("program", b"\x7fELF", 0o755, 0o751),
        ("program", b"\x7fELF", 0o4700, 0o751),
        ("script", b"#!/bin/sh", 0o700, 0o755),
        ("libc.so.6", b"\x7fELF", 0o755, 0o755),
        ("_core.abi3.so", b"\x7fELF", 0o755, 0o755),
        ("addon.node", b"\x7fELF", 0o755, 0o755),
        ("object.o", b"\x7fELF", 0o600, 0o644),
    ],
)
def test_only_programs_are_sealed(tmp_path, name, content, mode, packed_as):
    (path := tmp_path / name).write_bytes(content)
    path.chmod(mode)
    assert archive.mode_of(path) == packed_as
