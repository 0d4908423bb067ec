"""Which keys of a Compose service the lab honours, ignores and refuses. A key that is not here is refused."""

import os
import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from cyberlab.lab.compose import spec

HONOURED = (*spec.Service.__struct_fields__, "env_file", "extends", "profiles")
IGNORED = (
    *("annotations", "attach", "develop", "label_file", "labels", "logging", "pull_refresh_after"),
    *("dns", "dns_opt", "dns_search", "domainname", "extra_hosts", "mac_address", "sysctls"),
    *("blkio_config", "cpu_count", "cpu_percent", "cpu_period", "cpu_quota", "cpu_rt_period", "cpu_rt_runtime"),
    *("cpu_shares", "cpus", "cpuset", "mem_reservation", "mem_swappiness", "memswap_limit"),
    *("oom_kill_disable", "oom_score_adj", "storage_opt", "cgroup_parent", "isolation"),
    *("read_only", "stop_grace_period", "tty"),
)

_HOST = "it would let the service out of its container"
_SHARED = "it shares a namespace with the host or another container, so the lab could not isolate the service"
_DEVICES = "it gives the service a device of the host"
_ENGINE = "it gives the service the container engine, and with that the host"
_OUTSIDE = "it needs something outside the lab"
_HOOK = "the lab runs no hooks; use a `command` task in `setup`"
REFUSED = {
    "privileged": _HOST,
    "runtime": "another runtime may let the service out of its container",
    "use_api_socket": _ENGINE,
    **dict.fromkeys(("network_mode", "pid", "ipc", "uts", "userns_mode", "cgroup"), _SHARED),
    **dict.fromkeys(("devices", "device_cgroup_rules", "gpus"), _DEVICES),
    **dict.fromkeys(("external_links", "provider", "models", "credential_spec"), _OUTSIDE),
    **dict.fromkeys(("pre_start", "post_start", "pre_stop"), _HOOK),
    "volumes_from": "the lab makes volumes by name; list them under `volumes`",
}
CAPABILITIES = (
    *("AUDIT_WRITE", "CHOWN", "DAC_OVERRIDE", "FOWNER", "FSETID", "KILL", "NET_BIND_SERVICE"),
    *("SETFCAP", "SETGID", "SETPCAP", "SETUID", "SYS_CHROOT", "IPC_LOCK", "SYS_NICE", "SYS_PTRACE"),
)
"""The capabilities that `cap_add` may name."""

_UNSHARED = {
    "network_mode": ("bridge", "none"),
    "ipc": ("private", "shareable", "none"),
    "cgroup": ("private",),
}
_SYSTEM = re.compile(r"/|(/var)?/run|/var|/(dev|proc|sys|var/lib/docker)(/.*)?")


def refusals(entry: Mapping[str, Any]) -> Iterator[tuple[str, str]]:
    """Yield each key of a resolved service that the lab cannot honour, with the reason."""
    for key, value in entry.items():
        if key in REFUSED:
            if value and value not in _UNSHARED.get(key, ()):
                yield key, REFUSED[key]
        elif key not in (*HONOURED, *IGNORED) and not key.startswith("x-"):
            yield key, "the lab does not know what it does"
    for name in entry.get("cap_add", ()):
        if name.upper().removeprefix("CAP_") not in CAPABILITIES:
            yield "cap_add", f"{name} could let the service out of its container, or bypass the proxy"
    if not all(option.startswith("no-new-privileges") for option in entry.get("security_opt", ())):
        yield "security_opt", "only `no-new-privileges` is sure to keep the container confined"
    if entry.get("deploy", {}).get("resources", {}).get("reservations", {}).get("devices"):
        yield "deploy", _DEVICES
    if (build := entry.get("build", {})).get("privileged") or build.get("entitlements"):
        yield "build", "it would let the build out of its container"
    yield from (("volumes", reason) for mount in entry.get("volumes", ()) if (reason := _mount_refusal(mount)))


def _mount_refusal(mount: Mapping[str, Any]) -> str | None:
    if mount["type"] not in ("bind", "volume", "tmpfs"):
        return f"the lab makes no mount of the type {mount['type']}"
    if mount.get("volume", {}).get("subpath"):
        return "a fresh volume has no `subpath` to mount"
    if mount["type"] != "bind":
        return None
    source = Path(os.path.realpath(written := mount["source"]))
    if re.search(r"(docker|podman|containerd)[^/]*\.sock$", written):
        return f"{written} gives the service the container engine, and with that the host"
    is_special = os.path.exists(source) and not (source.is_file() or source.is_dir())  # noqa: PTH110
    if is_special or (_SYSTEM.fullmatch(str(source)) and not source.is_relative_to("/dev/shm")):
        return f"{written} is a socket, a device or a part of the running host, and the lab can only copy files"
    return None
