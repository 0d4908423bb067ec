"""Keeps a process from looking into any other than its own descendants, whatever their user and programs.

The kernel lets a process in a Landlock domain trace, or read from /proc, only what is in the same domain or in
one nested within it. A domain needs a rule, so ours has one that allows what it handles: moving files.
"""

import ctypes
import os
import struct
import sys

from cyberlab.system.linux import libc

_CREATE_RULESET, _ADD_RULE, _RESTRICT_SELF = 444, 445, 446
_ASK_VERSION = 1
_PATH_BENEATH = 1
_REFER = 1 << 13
_REFER_SINCE = 2
"""Before this version, which is Linux 5.19, no file in a domain could be moved to another folder."""
_PR_GET_NO_NEW_PRIVS = 39


def is_usable() -> bool:
    """Say whether this process may enter a domain. It must have given up setuid, as in the container."""
    return bool(
        sys.platform == "linux"
        and libc.prctl(_PR_GET_NO_NEW_PRIVS, 0, 0, 0, 0) == 1
        and libc.syscall(_CREATE_RULESET, None, ctypes.c_size_t(0), _ASK_VERSION) >= _REFER_SINCE
    )


def enter_new_domain() -> None:
    """Call it while the process has one thread. Its descendants inherit the domain."""
    ruleset = _call(_CREATE_RULESET, struct.pack("Q", _REFER), ctypes.c_size_t(8), 0)
    root = os.open("/", os.O_PATH)
    _call(_ADD_RULE, ruleset, _PATH_BENEATH, struct.pack("=Qi", _REFER, root), 0)
    _call(_RESTRICT_SELF, ruleset, 0)
    os.close(root)
    os.close(ruleset)


def _call(number: int, *arguments: object) -> int:
    result: int = libc.syscall(number, *arguments)
    if result < 0:
        raise OSError(ctypes.get_errno(), "Landlock failed")
    return result
