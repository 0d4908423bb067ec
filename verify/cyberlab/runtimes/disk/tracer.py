"""A keeper's part in watching a disk: it traces the program, with all of its threads and descendants.

One change is under way at a time, so the supervisor sees them in the order in which they happen. A sync
changes no file, so the other threads go on while it lasts.
"""

import ctypes
import errno
import os
import signal
import socket
import struct
from collections import deque
from contextlib import suppress

from cyberlab.runtimes.disk import CANNOT_TRACE, changes, seccomp
from cyberlab.runtimes.disk.changes import Change, Done, Sync, SyncAll, Unknown
from cyberlab.runtimes.disk.syscalls import Thread
from cyberlab.system import linux

_CONT, _SYSCALL, _SEIZE, _LISTEN, _GET_SYSCALL_INFO = 7, 24, 0x4206, 0x4208, 0x420E
_OPTIONS = 0x10009F  # TRACESYSGOOD, TRACEFORK, TRACEVFORK, TRACECLONE, TRACEEXEC, TRACESECCOMP and EXITKILL
_EVENT_SECCOMP, _EVENT_STOP = 7, 128
_AFTER_A_CALL = signal.SIGTRAP | 0x80
_SYSCALL_INFO = struct.Struct("4xI16xQ6Q")
_LONGEST_CALL = 5

_ptrace = linux.libc.ptrace
_ptrace.argtypes = [ctypes.c_long] * 4


def submit(channel: socket.socket) -> None:
    """Put this process under its tracer's filter. If it cannot be traced, send the reason and exit."""
    channel.recv(1, socket.MSG_PEEK)  # its orders come only after the keeper has tried to trace it
    try:
        with open("/proc/self/status", "rb") as status:
            if b"TracerPid:\t%d\n" % os.getppid() not in status:
                raise OSError(errno.EPERM, "ptrace is forbidden here, or a debugger is using it")
        seccomp.install()
    except OSError as error:
        channel.sendall(f"{CANNOT_TRACE}{error.strerror}".encode())
        os._exit(127)


class Tracer:
    def __init__(self, program: int, supervisor: socket.socket) -> None:
        self._program = program
        self._supervisor = supervisor
        self._waiting: deque[int] = deque()
        """The threads that are stopped before a call, in the order of their turns."""
        self._changing: int | None = None
        """The thread whose change is under way."""
        self._info = ctypes.create_string_buffer(_SYSCALL_INFO.size)
        _ptrace(_SEIZE, program, 0, _OPTIONS)

    def run(self, signals: set[signal.Signals]) -> dict[int, int]:
        """Return when the program has ended, with its exit code, or when it is to be killed."""
        with suppress(ConnectionError):
            while self._next_signal(signals) != signal.SIGTERM:
                reports = _reports()
                for tid, status in reports:
                    if tid == self._program and not os.WIFSTOPPED(status):
                        return {tid: os.waitstatus_to_exitcode(status)}
                for tid, status in reports:
                    self._handle(tid, status)
                while self._waiting and not self._changing:
                    self._begin_call(self._waiting.popleft())
        return {}

    def _next_signal(self, signals: set[signal.Signals]) -> int:
        if not self._waiting:
            return signal.sigwait(signals)
        if received := signal.sigtimedwait(signals, _LONGEST_CALL):
            return received.si_signo
        self._end_change()  # such as a splice, which waits for a thread that waits for its own turn
        self._ask(Unknown(f"one of its writes took more than {_LONGEST_CALL} s, and others had to pass it"))
        return signal.SIGCHLD

    def _handle(self, tid: int, status: int) -> None:
        if tid == self._changing:
            self._end_change()
        if tid in self._waiting:  # it was killed, or another thread's `exec` took its ID
            self._waiting.remove(tid)
        if not os.WIFSTOPPED(status):
            return
        event, number = status >> 16, os.WSTOPSIG(status)
        if event == _EVENT_SECCOMP:
            self._waiting.append(tid)
        elif event == _EVENT_STOP and number != signal.SIGTRAP:
            _ptrace(_LISTEN, tid, 0, 0)  # it stays stopped until SIGCONT, as it would without a tracer
        else:
            _ptrace(_CONT, tid, 0, 0 if event or number == _AFTER_A_CALL else number)

    def _begin_call(self, tid: int) -> None:
        if change := self._change_by(tid):
            self._ask(change)
            if not isinstance(change, Sync | SyncAll | Unknown):
                self._changing = tid
        _ptrace(_SYSCALL if self._changing else _CONT, tid, 0, 0)

    def _change_by(self, tid: int) -> Change | None:
        if not self._read_call(tid):
            return None if ctypes.get_errno() == errno.ESRCH else Unknown("this Linux is older than 5.3")
        architecture, number, *arguments = _SYSCALL_INFO.unpack(self._info)
        if not (call := seccomp.TRACED.get((architecture, number))):
            return Unknown("it runs a program that was built for another architecture")
        try:
            return call.meaning(Thread(tid), arguments)
        except PermissionError as error:
            if not str(error.filename).startswith(f"/proc/{tid}/") or not self._read_call(tid):
                return None  # it names a file that it may not use, or is being killed
            return Unknown("it runs a program that hides its open files, such as one that is execute-only")
        except (OSError, ValueError, OverflowError, struct.error):  # the call is about to fail as well
            return None

    def _read_call(self, tid: int) -> bool:
        return bool(_ptrace(_GET_SYSCALL_INFO, tid, len(self._info), ctypes.addressof(self._info)) >= 0)

    def _ask(self, change: Change) -> None:
        self._supervisor.send(changes.encode(change))
        if self._supervisor.recv(1) != changes.GO:
            raise ConnectionAbortedError

    def _end_change(self) -> None:
        self._changing = None
        self._supervisor.send(changes.encode(Done()))


def _reports() -> list[tuple[int, int]]:
    """Collect every wait status before any thread resumes, so that a busy program cannot delay SIGTERM."""
    found = []
    with suppress(ChildProcessError):
        while (report := os.waitpid(-1, os.WNOHANG))[0]:
            found.append(report)
    return found
