"""The ancestor of every process in a lab.

It imports the lab's `python:` services once and forks them warm, each below a keeper. It never sees a secret:
each program reads its own command and environment from a socket, after the fork, and in the container from
inside a Landlock domain of its own. When the supervisor goes, however it goes, this process kills what is left
and removes the private state.

The supervisor sends `F` with four descriptors: that socket, one for the keeper's reports, and the program's
output and error. The first closes when the program runs, or else carries the reason why it cannot. With a
fifth, the keeper watches the program's disk. `K` kills what is left of programs whose keepers were killed, and
is answered with `K`.
"""

import gc
import json
import os
import pkgutil
import resource
import shutil
import signal
import socket
import sys
from contextlib import suppress
from importlib import import_module
from pathlib import Path
from typing import Any

from cyberlab.runtimes import keeper, shared_memory
from cyberlab.system import landlock, linux


class _Server:
    def __init__(self, control: socket.socket, notes: Path) -> None:
        self._control = control
        self._notes = notes
        self._keepers: set[int] = set()

    def serve(self) -> socket.socket | None:
        with suppress(ConnectionError):
            while True:
                order, descriptors, _, _ = socket.recv_fds(self._control, 1, 5)
                self._reap()
                if order == b"K":
                    self._kill_orphans()
                    self._control.send(b"K")
                elif order != b"F":
                    break
                elif channel := self._fork(*descriptors):
                    return channel
        self._kill_all()
        return None

    def _fork(self, channel: int, reports: int, output: int, errors: int, *disk: int) -> socket.socket | None:
        if pid := os.fork():
            self._keepers.add(pid)
            for descriptor in (channel, reports, output, errors, *disk):
                os.close(descriptor)
            return None
        self._control.close()
        os.set_inheritable(os.open(os.devnull, os.O_RDONLY), True)  # takes the place of descriptor 0
        for descriptor, place in ((output, 1), (errors, 2)):
            os.dup2(descriptor, place)
            os.close(descriptor)
        os.set_inheritable(channel, False)
        own = socket.socket(fileno=channel)
        keeper.fork_program(
            socket.socket(fileno=reports), own, self._notes, *(socket.socket(fileno=each) for each in disk)
        )
        return own

    def _reap(self) -> None:
        with suppress(ChildProcessError):
            while pid := os.waitpid(-1, os.WNOHANG)[0]:
                self._keepers.discard(pid)

    def _kill_orphans(self) -> None:
        while orphans := set(linux.children_of(os.getpid())) - self._keepers:
            for pid in orphans:
                os.kill(pid, signal.SIGKILL)
                os.waitpid(pid, 0)

    def _kill_all(self) -> None:
        for pid in self._keepers:
            os.kill(pid, signal.SIGTERM)
            os.kill(pid, signal.SIGCONT)
        while self._keepers:
            os.waitpid(self._keepers.pop(), 0)
        keeper.kill_descendants()  # of a keeper that was itself killed
        shared_memory.remove(self._notes.glob("*"))


def serve(control: socket.socket, notes: Path) -> socket.socket | None:
    """Return in each program's process, with its socket; and in the server when it is time to go."""
    gc.freeze()  # a collection in a fork would copy every page that it looked at
    return _Server(control, notes).serve()


def take_orders(channel: socket.socket) -> dict[str, Any]:
    """Give the program its folder, input and limits, and return the rest."""
    if landlock.is_usable():
        landlock.enter_new_domain()
    with channel.makefile("rb") as lines:
        orders: dict[str, Any] = json.loads(lines.readline())
    os.chdir(orders["cwd"])
    resource.setrlimit(resource.RLIMIT_NOFILE, orders["files"])
    if orders["stdin"]:
        with Path(orders["stdin"]).open("rb") as stdin:
            os.dup2(stdin.fileno(), 0)
    return orders


def replace_environment(env: dict[str, str]) -> None:
    os.environ.clear()
    os.environ.update(env)


def _preload(folders: list[str], modules: list[str]) -> None:
    """Keep the libraries warm, but not the lab's own modules, which may read settings as they are imported."""
    sys.path[:0] = folders
    for module in modules:
        with suppress(Exception, SystemExit):  # the child meets the same error, and it goes to that log
            import_module(module)
    own = {module.name for module in pkgutil.iter_modules(folders)} | {name.split(".")[0] for name in modules}
    for name in list(sys.modules):
        if name.split(".")[0] in own - {"cyberguard", "cyberlab"}:
            del sys.modules[name]
    sys.stdout.flush()


def _become(channel: socket.socket) -> None:
    with channel:
        orders = take_orders(channel)
        if not orders["python"]:
            signal.signal(signal.SIGPIPE, signal.SIG_DFL)
            try:
                os.execvpe(orders["argv"][0], orders["argv"], orders["env"])
            except (OSError, ValueError) as error:
                channel.sendall(str(getattr(error, "strerror", error)).encode())
                os._exit(127)
        replace_environment(orders["env"])
        sys.argv = orders["argv"]
        try:
            entry = pkgutil.resolve_name(orders["python"])
        except (ImportError, AttributeError, SyntaxError) as error:
            channel.sendall(f"{type(error).__name__}: {error}".encode(errors="replace"))
            raise
    result = entry()
    if hasattr(result, "__await__"):
        import_module("asyncio").run(result)


def main() -> None:
    state, notes, folders, modules = json.loads(sys.argv[1])
    linux.hide_memory()
    linux.adopt_orphans()
    _preload(folders, modules)
    if channel := serve(socket.socket(fileno=0), Path(notes)):
        _become(channel)
    else:
        for folder in (notes, state):
            shutil.rmtree(folder, ignore_errors=True)
        os._exit(0)


if __name__ == "__main__":
    main()
