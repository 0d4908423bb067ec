"""The keeper: the parent of one program in a lab, which cleans up every process that the program starts.

It adopts the program's orphans, so every descendant stays below it, in whatever process group or session. When
the program ends, or when the keeper gets SIGTERM, it kills them all, and only then reports the exit code. If
the program's disk is watched, the keeper is also its tracer.
"""

import os
import signal
import socket
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import NoReturn

from cyberlab.runtimes import shared_memory
from cyberlab.system import linux

_SIGNALS = {signal.SIGCHLD, signal.SIGTERM}

_Wait = Callable[[set[signal.Signals]], dict[int, int]]
"""Returns when the program has ended, with its exit code, or when the keeper is to kill it."""


def fork_program(
    reports: socket.socket, programs_own: socket.socket, notes: Path, disk: socket.socket | None = None
) -> None:
    """Fork, and return only in the child. The keeper reports both process IDs, and later the exit code."""
    if disk:
        from cyberlab.runtimes.disk import tracer

        linux.show_memory()  # neither process has seen a secret yet
    linux.adopt_orphans()
    watch = shared_memory.Watch(notes / str(os.getpid()))
    signal.pthread_sigmask(signal.SIG_BLOCK, _SIGNALS)
    if pid := os.fork():
        programs_own.close()
        linux.hide_memory()
        _keep(pid, reports, watch, tracer.Tracer(pid, disk).run if disk else partial(_await_end, pid))
    reports.close()
    os.setpgid(0, 0)
    signal.pthread_sigmask(signal.SIG_UNBLOCK, _SIGNALS)
    if disk:
        disk.close()
        tracer.submit(programs_own)


def kill_descendants(watch: shared_memory.Watch | None = None, group: int | None = None) -> dict[int, int]:
    """Kill them all, and return each child's exit code. All are stopped first, so none sees another die."""
    codes = {}
    while True:
        _signal_group(group, signal.SIGSTOP)
        pids = linux.descendants_of(os.getpid())
        _signal_each(pids, signal.SIGSTOP)
        if watch:
            watch.note([*pids, *([group] if group else ())])
        _signal_group(group, signal.SIGKILL)
        _signal_each(pids, signal.SIGKILL)
        watch = group = None
        try:
            pid, status = os.wait()
            while pid:
                if not os.WIFSTOPPED(status):  # a tracer is told of stops too
                    codes[pid] = os.waitstatus_to_exitcode(status)
                pid, status = os.waitpid(-1, os.WNOHANG)
        except ChildProcessError:
            return codes


def _keep(program: int, reports: socket.socket, watch: shared_memory.Watch, await_end: _Wait) -> NoReturn:
    try:
        with suppress(OSError):
            os.setpgid(program, program)  # also here, so that the group exists before anyone learns its ID
        with suppress(OSError):
            reports.sendall(b"%d %d\n" % (os.getpid(), program))
        codes = await_end(_SIGNALS) | kill_descendants(watch, program)
        reports.sendall(b"%d\n" % codes[program])
    finally:
        os._exit(0)


def _await_end(program: int, signals: set[signal.Signals]) -> dict[int, int]:
    while signal.sigwait(signals) == signal.SIGCHLD:
        while (ended := os.waitpid(-1, os.WNOHANG))[0]:
            if ended[0] == program:
                return {program: os.waitstatus_to_exitcode(ended[1])}
    return {}


def _signal_group(group: int | None, number: signal.Signals) -> None:
    if group:
        with suppress(OSError):
            os.killpg(group, number)


def _signal_each(pids: list[int], number: signal.Signals) -> None:
    for pid in pids:
        with suppress(OSError):
            os.kill(pid, number)
