"""The names that bundled plays had in an earlier release, by which its violation files still refer to them."""

import tomllib
from functools import cache

from cyberlab.system import bundled


def former_names(name: str) -> list[str]:
    return [former for former, present in _renamed().items() if present == name]


@cache
def _renamed() -> dict[str, str]:
    return tomllib.loads((bundled.PLAYBOOKS / "former-names.toml").read_text("utf-8"))
