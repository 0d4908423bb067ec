"""How much this machine can take on. In a container, that is what the container is allowed."""

import math
import os
import re
import sys
import time
from contextlib import suppress
from functools import cache
from pathlib import Path

_CGROUP = Path("/sys/fs/cgroup")


@cache
def cores() -> int:
    usable = len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1
    quota, period = _numbers("cpu.max", "cpu/cpu.cfs_quota_us", "cpu/cpu.cfs_period_us")[:2] or (0, 1)
    return min(usable, math.ceil(quota / period) or usable)


def has_spare_memory() -> bool:
    """Say whether half of the machine's memory is known to be free, and half of its container's."""
    try:
        sizes = dict(re.findall(r"(\w+): +(\d+)", Path("/proc/meminfo").read_text()))
    except OSError:
        return False
    for files in (
        ("memory.max", "memory.current"),
        ("memory/memory.limit_in_bytes", "memory/memory.usage_in_bytes"),
    ):
        if (numbers := _numbers(*files)) and 2 * numbers[1] > numbers[0]:
            return False
    return 2 * int(sizes.get("MemAvailable", 0)) > int(sizes["MemTotal"])


class Load:
    def __init__(self) -> None:
        self._last = time.monotonic(), _idle_seconds()

    def idle_cores(self) -> float | None:
        """Return the average since it was last asked. A quota leaves cores idle that cannot be used."""
        (then, before), (now, idle) = self._last, (time.monotonic(), _idle_seconds())
        self._last = now, idle
        if idle is None or before is None:
            return None
        return (idle - before) / (now - then) - (len(os.sched_getaffinity(0)) - cores())


def _idle_seconds() -> float | None:
    """Of the cores that this process may use. One that waits for a disk is not idle: more runs would wait."""
    with suppress(OSError):
        rows = re.findall(r"(?m)^cpu(\d+) \d+ \d+ \d+ (\d+)", Path("/proc/stat").read_text())
        usable = os.sched_getaffinity(0)
        return sum(int(ticks) for core, ticks in rows if int(core) in usable) / os.sysconf("SC_CLK_TCK")
    return None


def _numbers(*files: str) -> list[int]:
    """Return the numbers in a control group's files, or none if a file says that there is no limit."""
    words = [
        word for name in files if (_CGROUP / name).is_file() for word in (_CGROUP / name).read_text().split()
    ]
    return [*map(int, words)] if len(words) > 1 and all(map(str.isdecimal, words)) else []
