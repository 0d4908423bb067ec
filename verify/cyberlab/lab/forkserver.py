"""The parent of every process in a lab.

It imports the lab's Python services once and forks them warm. It never sees a secret: each child reads its
own command and environment from a socket, after the fork. When the supervisor goes, however it goes, this
process kills what is left and removes the private state.

The supervisor sends `F` with two descriptors, that socket and the child's output. On the socket it gets
back two lines: the process ID, and later the exit code. `K` kills every child, and is answered with `K`.
"""

import gc
import json
import os
import pkgutil
import select
import shutil
import signal
import socket
import sys
from contextlib import suppress
from importlib import import_module
from typing import Any

from cyberlab.lab import linux


class _Server:
    def __init__(self) -> None:
        self._control = socket.socket(fileno=0)
        self._children: dict[int, socket.socket] = {}
        self._wakeup, self._alarm = socket.socketpair()
        self._alarm.setblocking(False)
        signal.set_wakeup_fd(self._alarm.fileno(), warn_on_full_buffer=False)
        signal.signal(signal.SIGCHLD, lambda *_: None)

    def serve(self) -> dict[str, Any] | None:
        """Returns in each child, with its orders; and in the server, with `None`, when it is time to go."""
        with suppress(ConnectionError):
            while True:
                readable, _, _ = select.select([self._control, self._wakeup], [], [])
                if self._wakeup in readable:
                    self._wakeup.recv(4096)
                    self._reap()
                    continue
                order, descriptors, _, _ = socket.recv_fds(self._control, 1, 2)
                if order == b"K":
                    self._kill_all()
                    self._control.send(b"K")
                elif order != b"F":
                    break
                elif orders := self._fork(*descriptors):
                    return orders
        self._kill_all()
        return None

    def _fork(self, channel_descriptor: int, output: int) -> dict[str, Any] | None:
        channel = socket.socket(fileno=channel_descriptor)
        if pid := os.fork():
            os.close(output)
            with suppress(OSError):
                os.setpgid(pid, pid)  # also here, so that the group exists before anyone learns its ID
            self._children[pid] = channel
            with suppress(OSError):
                channel.sendall(b"%d\n" % pid)
            return None
        os.setpgid(0, 0)
        signal.set_wakeup_fd(-1)
        signal.signal(signal.SIGCHLD, signal.SIG_DFL)
        for inherited in (self._control, self._wakeup, self._alarm, *self._children.values()):
            inherited.close()
        os.set_inheritable(os.open(os.devnull, os.O_RDONLY), True)  # takes the place of descriptor 0
        os.dup2(output, 1)
        os.dup2(output, 2)
        os.close(output)
        with channel, channel.makefile("rb") as lines:
            orders: dict[str, Any] = json.loads(lines.readline())
        return orders

    def _reap(self) -> bool:
        """Report the children that have ended, and say whether any is left."""
        try:
            while (ended := os.waitpid(-1, os.WNOHANG))[0]:
                pid, status = ended
                if channel := self._children.pop(pid, None):
                    with suppress(OSError):
                        os.killpg(pid, signal.SIGKILL)
                    with channel, suppress(OSError):
                        channel.sendall(b"%d\n" % os.waitstatus_to_exitcode(status))
        except ChildProcessError:
            return False
        return True

    def _kill_all(self) -> None:
        while self._reap():
            for pid in list(self._children) or linux.children_of(os.getpid()):
                with suppress(OSError):
                    os.kill(pid, signal.SIGKILL)
            if select.select([self._wakeup], [], [], 0.05)[0]:
                self._wakeup.recv(4096)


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
    gc.freeze()


def _become(orders: dict[str, Any]) -> None:
    os.chdir(orders["cwd"])
    if orders["stdin"]:
        with open(orders["stdin"], "rb") as stdin:  # noqa: PTH123
            os.dup2(stdin.fileno(), 0)
    if orders["stderr"]:
        with open(orders["stderr"], "wb") as stderr:  # noqa: PTH123
            os.dup2(stderr.fileno(), 2)
    if not orders["python"]:
        signal.signal(signal.SIGPIPE, signal.SIG_DFL)
        try:
            os.execvpe(orders["argv"][0], orders["argv"], orders["env"])
        except (OSError, ValueError) as error:
            print(f"cannot run {orders['argv'][0]}: {getattr(error, 'strerror', error)}", file=sys.stderr)
            sys.exit(127)
    os.environ.clear()
    os.environ.update(orders["env"])
    sys.argv = orders["argv"]
    result = pkgutil.resolve_name(orders["python"])()
    if hasattr(result, "__await__"):
        import_module("asyncio").run(result)


def main() -> None:
    state, folders, modules = json.loads(sys.argv[1])
    linux.hide_memory()
    linux.adopt_orphans()
    _preload(folders, modules)
    if orders := _Server().serve():
        _become(orders)
    else:
        shutil.rmtree(state, ignore_errors=True)
        os._exit(0)


if __name__ == "__main__":
    main()
