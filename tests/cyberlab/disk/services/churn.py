"""Changes its folder at random, in every way that Linux has, beside a naive model that copies whole files.

Each time that it starts after a power loss, it exits unless the folder is as that model says.
"""

import ctypes
import mmap
import os
import pickle
import random
import signal
import socket
import sys
import tempfile
from contextlib import contextmanager, suppress
from pathlib import Path

PAGE = 4096
NAMES = ["a", "b", "c", "d", "x/a", "x/b", "y/a", "caf\udce9"]
libc = ctypes.CDLL(None)


class Stored:
    def __init__(self, data=b""):
        self.data, self.was_cut = data, False


class Model:
    def __init__(self):
        self.files = {path.stat().st_ino: Stored(path.read_bytes()) for path in entries() if is_file(path)}
        self.sync_names()

    def sync_names(self):
        self.names = {
            path: self.files[path.stat().st_ino] if is_file(path) else look(path) for path in entries()
        }

    def sync(self, fd, start=0, end=sys.maxsize):
        stored, now = self.of(fd), os.pread(fd, 1 << 20, 0)
        start, end = (0, len(now)) if stored.was_cut else (start // PAGE * PAGE, -(-end // PAGE) * PAGE)
        earlier = stored.data[: len(now)].ljust(len(now), b"\0")
        stored.data, stored.was_cut = earlier[:start] + now[start:end] + earlier[end:], False
        self.sync_names()

    def of(self, fd):
        return self.files[os.fstat(fd).st_ino]

    def expected(self):
        return {path: each.data if isinstance(each, Stored) else each for path, each in self.names.items()}


def entries():
    return [Path(parent, name) for parent, folders, files in os.walk(".") for name in folders + files]


def is_file(path):
    return path.is_file() and not path.is_symlink()


def look(path):
    return path.read_bytes() if is_file(path) else path.readlink() if path.is_symlink() else "a folder"


class Churn:
    def __init__(self, model, seed):
        self.model, self.random = model, random.Random(seed)

    def step(self):
        with suppress(OSError):  # many of them fail, which must change nothing
            self.random.choice([getattr(self, name) for name in dir(self) if name.startswith("do_")])()

    def name(self):
        return self.random.choice(NAMES)

    def offset(self):
        return self.random.choice([0, PAGE, self.random.randrange(4 * PAGE)])

    def data(self):
        return self.random.randbytes(self.offset() + 1)

    @contextmanager
    def opened(self, flags=0, name=None):
        path = Path(name or self.name())
        size = path.stat().st_size if path.exists() else None
        with os.fdopen(os.open(path, os.O_RDWR | os.O_CREAT | flags), "rb", buffering=0) as file:
            if size is None:
                self.model.files[os.fstat(file.fileno()).st_ino] = Stored()
            self.model.of(file.fileno()).was_cut |= bool(flags & os.O_TRUNC and size)
            os.lseek(file.fileno(), self.offset(), os.SEEK_SET)
            yield file.fileno()

    def do_write(self):
        with self.opened(self.random.choice([0, os.O_APPEND, os.O_TRUNC])) as fd:
            os.write(fd, self.data())

    def do_write_at(self):
        with self.opened(self.random.choice([0, os.O_APPEND])) as fd:
            os.pwrite(fd, self.data(), self.offset())

    def do_write_parts(self):
        with self.opened() as fd:
            os.writev(fd, [self.data(), self.data()])
            os.pwritev(fd, [self.data(), self.data()], self.offset())

    def do_write_and_sync(self):
        by_flag, data, offset = self.random.random() < 0.5, self.data(), self.offset()
        with self.opened(0 if by_flag else os.O_DSYNC) as fd:
            os.pwritev(fd, [data], offset, os.RWF_DSYNC if by_flag else 0)
            self.model.sync(fd, offset, offset + len(data))

    def do_copy(self):
        with self.opened() as source, self.opened() as fd:
            os.sendfile(fd, source, 0, self.offset())
            os.copy_file_range(source, fd, 1 << 30, 0, self.random.choice([None, self.offset()]))

    def do_splice(self):
        outlet, inlet = os.pipe()
        with self.opened() as fd:
            os.splice(outlet, fd, os.write(inlet, self.data()), offset_dst=self.offset())

    def do_truncate(self):
        with self.opened(name=(name := self.name())) as fd:
            self.model.of(fd).was_cut |= (size := self.offset()) < os.fstat(fd).st_size
            os.truncate(self.random.choice([fd, name]), size)

    def do_allocate(self):
        with self.opened() as fd:
            mode = self.random.choice([0, 3])  # 3 punches a hole
            libc.fallocate(fd, mode, ctypes.c_long(self.offset()), ctypes.c_long(self.offset()))

    def do_map(self):
        with self.opened() as fd, suppress(ValueError), mmap.mmap(fd, 0) as memory:
            memory[:] = self.random.randbytes(len(memory))
            if self.random.random() < 0.5:
                memory.flush(0, size := min(PAGE, len(memory)))
                self.model.sync(fd, 0, size)
                memory[0] ^= 1

    def do_touch(self):
        os.utime(self.name(), (1, self.offset()))

    def do_sync(self):
        with self.opened() as fd:
            self.random.choice([os.fsync, os.fdatasync])(fd)
            self.model.sync(fd)

    do_sync_again = do_sync

    def do_sync_folder(self):
        os.fsync(os.open(".", os.O_RDONLY))
        self.model.sync_names()

    def do_rename(self):
        Path(self.name()).rename(self.name())

    def do_swap(self):
        libc.renameat2(-100, os.fsencode(self.name()), -100, os.fsencode(self.name()), 2)

    def do_rename_from_outside(self):
        with self.opened(name=(path := Path(tempfile.gettempdir(), str(self.random.random())))) as fd:
            os.write(fd, self.data())
            if self.random.random() < 0.5:
                os.fsync(fd)
                self.model.sync(fd)
        path.rename(self.name())

    def do_rename_to_outside(self):
        Path(self.name()).rename(Path(tempfile.gettempdir(), "moved"))

    def do_remove(self):
        os.unlink(self.name(), dir_fd=os.open(".", os.O_RDONLY))

    def do_link(self):
        os.link(self.name(), self.name())

    def do_symlink(self):
        link = Path("link")
        link.unlink() if link.is_symlink() else link.symlink_to(self.name())

    def do_folder(self):
        folder = Path(self.random.choice("xy"))
        self.random.choice([folder.mkdir, folder.mkdir, folder.rmdir, lambda: folder.rename("y")])()


def main():
    notes = Path(tempfile.gettempdir(), "model")
    model = pickle.loads(notes.read_bytes()) if notes.exists() else Model()
    if os.environ["AFTER"] == "power_lost":
        found, expected = {path: look(path) for path in entries()}, model.expected()
        wrong = [path for path in found.keys() | expected.keys() if found.get(path) != expected.get(path)]
        assert not wrong, wrong
        model = Model()
    churn = Churn(model, os.environ["SEED"])
    for _ in range(40):
        churn.step()
    notes.write_bytes(pickle.dumps(model))
    with socket.create_server(("127.0.0.1", int(sys.argv[1]))):
        signal.pause()
