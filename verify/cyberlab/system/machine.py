"""How much this machine can take on."""

import os
import re
import sys
from pathlib import Path


def cores() -> int:
    return len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1


def has_spare_memory() -> bool:
    """Say whether half of the machine's memory is known to be free, and half of its container's."""
    try:
        sizes = dict(re.findall(r"(\w+): +(\d+)", Path("/proc/meminfo").read_text()))
    except OSError:
        return False
    for limit, used in (
        ("memory.max", "memory.current"),
        ("memory/memory.limit_in_bytes", "memory/memory.usage_in_bytes"),
    ):
        files = [Path("/sys/fs/cgroup", name) for name in (limit, used)]
        numbers = [text for file in files if file.is_file() and (text := file.read_text().strip()).isdecimal()]
        if len(numbers) == 2 and 2 * int(numbers[1]) > int(numbers[0]):
            return False
    return 2 * int(sizes.get("MemAvailable", 0)) > int(sizes["MemTotal"])
