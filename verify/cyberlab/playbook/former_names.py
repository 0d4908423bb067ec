"""The names that bundled plays had in an earlier release, by which its violation files still refer to them."""

import tomllib

from cyberlab.system import bundled


def former_names(name: str) -> list[str]:
    renamed = tomllib.loads((bundled.PLAYBOOKS / "former-names.toml").read_text("utf-8"))
    return [former for former, present in renamed.items() if present == name]
