"""The filter that stops a program for its tracer at the calls that matter, and lets the others run.

It also takes away the ways to write that no tracer can see: io_uring, Linux AIO and cloned ranges. The program
gets the errors of a kernel and a file system without them, and falls back as it would there.
"""

import ctypes
import errno
import os
import struct
from collections.abc import Iterator
from typing import NamedTuple

from cyberlab.runtimes.disk.syscalls import SYSCALLS, Syscall
from cyberlab.system import linux

_LOAD, _IF_EQUAL, _IF_AT_LEAST, _IF_ANY_BIT, _RETURN = 0x20, 0x15, 0x35, 0x45, 0x06
_NUMBER, _ARCHITECTURE, _ARGUMENTS = 0, 4, 16
_ALLOW, _TRACE, _FAIL = 0x7FFF0000, 0x7FF00000, 0x00050000
_X32 = 0x40000000
_IO_URING_SETUP = 425
_FICLONE, _FICLONERANGE = 0x40049409, 0x4020940D
_PR_SET_SECCOMP, _PR_SET_NO_NEW_PRIVS, _MODE_FILTER = 22, 38, 2

_Instruction = tuple[int, int, int, int]
"""A code, how many instructions to skip if its test holds and if it does not, and an operand."""


class _Machine(NamedTuple):
    architecture: int
    io_setup: int
    ioctl: int


_MACHINES = {"x86_64": _Machine(0xC000003E, 206, 16), "aarch64": _Machine(0xC00000B7, 0, 29)}
_NAME = os.uname().machine

TRACED: dict[tuple[int, int], Syscall] = {
    (_MACHINES[_NAME].architecture, number): call
    for call in SYSCALLS.values()
    if (number := getattr(call, _NAME, None)) is not None
}
"""By architecture and number. A program that stops at any other call was built for another architecture."""


def install() -> None:
    """Put the filter on this process and on all that it will start."""
    if _NAME not in _MACHINES:
        raise OSError(errno.EINVAL, f"the lab does not know the system calls of {_NAME}")
    code = b"".join(struct.pack("HBBI", *each) for each in _program(_MACHINES[_NAME]))
    instructions = ctypes.create_string_buffer(code)
    program = ctypes.create_string_buffer(struct.pack("HP", len(code) // 8, ctypes.addressof(instructions)))
    if linux.libc.prctl(_PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) or linux.libc.prctl(
        _PR_SET_SECCOMP, _MODE_FILTER, program, 0, 0
    ):
        raise OSError(errno.EINVAL, "this machine allows no seccomp filter")


def _program(machine: _Machine) -> Iterator[_Instruction]:
    yield from [(_LOAD, 0, 0, _ARCHITECTURE), (_IF_EQUAL, 1, 0, machine.architecture), _return(_TRACE)]
    yield from [(_LOAD, 0, 0, _NUMBER), (_IF_AT_LEAST, 0, 1, _X32), _return(_TRACE)]
    for (_, number), call in TRACED.items():
        tests: list[_Instruction] = []
        for position, flags in call.only_with:
            tests += [_argument(position), (_IF_ANY_BIT, 1, 0, flags), _return(_ALLOW)]
        yield from _if_equal(number, *tests, _return(_TRACE))
    for number in (_IO_URING_SETUP, machine.io_setup):
        yield from _if_equal(number, _return(_FAIL | errno.ENOSYS))
    unsupported = _return(_FAIL | errno.EOPNOTSUPP)
    yield from _if_equal(
        machine.ioctl, _argument(1), *_if_equal(_FICLONE, unsupported), *_if_equal(_FICLONERANGE, unsupported)
    )
    yield _return(_ALLOW)


def _if_equal(value: int, *then: _Instruction) -> list[_Instruction]:
    return [(_IF_EQUAL, 0, len(then), value), *then]


def _argument(position: int) -> _Instruction:
    return _LOAD, 0, 0, _ARGUMENTS + 8 * position


def _return(action: int) -> _Instruction:
    return _RETURN, 0, 0, action
