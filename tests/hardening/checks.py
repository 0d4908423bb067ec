"""The definition of "hardened", item by item. Each is tried from inside, and read from the configuration."""

import json
import re
from ipaddress import ip_address
from typing import NamedTuple

from testinfra.host import Host

MEGABYTE = 1024 * 1024
CHECKS = []


class Subject(NamedTuple):
    host: Host
    """Commands run as the services' own user, so they can do whatever a service can."""
    inspection: dict
    secret: str
    """Some running process was given it in its environment."""
    tmp_mb: int

    @property
    def settings(self):
        return self.inspection["HostConfig"]

    def status(self, field):
        """Its values across every process."""
        lines = self.host.run("grep -h ^%s: /proc/[0-9]*/status", field).stdout.splitlines()
        return {line.split()[1] for line in lines}

    def cgroup(self, *names):
        """Version 2 and version 1 name their files differently."""
        return self.host.run("cd /sys/fs/cgroup && cat " + " ".join(names)).stdout.strip()


def check(function):
    CHECKS.append(function)
    return function


@check
def runs_as_a_user_who_is_not_root(subject):
    user = subject.host.user()
    assert (user.name, user.uid, user.gids) == ("lab", 10001, [10001])
    assert subject.status("Uid") == {"10001"}


@check
def is_configured_with_a_user(subject):
    assert subject.inspection["Config"]["User"] == "10001:10001"


@check
def cannot_write_even_where_permissions_allow(subject):
    assert subject.host.file("/var/tmp").mode == 0o1777
    assert "Read-only file system" in subject.host.run("touch /var/tmp/probe").stderr


@check
def is_configured_read_only(subject):
    assert subject.settings["ReadonlyRootfs"] is True


@check
def has_no_interface_but_loopback(subject):
    flags = subject.host.check_output("cd /sys/class/net && grep -H . */flags")
    assert [name for name, bits in re.findall(r"(.+)/flags:(.+)", flags) if int(bits, 16) & 1] == ["lo"]


@check
def listens_on_loopback_alone(subject):
    rows = [line.split() for line in subject.host.run("cat /proc/net/tcp /proc/net/tcp6").stdout.splitlines()]
    words = [re.findall("." * 8, row[1].partition(":")[0]) for row in rows if row[3] == "0A"]
    addresses = [ip_address(b"".join(bytes.fromhex(word)[::-1] for word in each)) for each in words]
    assert addresses
    assert [address for address in addresses if not address.is_loopback] == []


@check
def is_configured_without_a_network(subject):
    assert subject.settings["NetworkMode"] == "none"


@check
def is_configured_without_ports(subject):
    assert not subject.settings["PortBindings"]
    assert not subject.inspection["Config"].get("ExposedPorts")


@check
def has_no_capability(subject):
    assert subject.status("CapBnd") == subject.status("CapEff") == {"0" * 16}


@check
def is_configured_without_capabilities(subject):
    assert subject.settings["CapDrop"] == ["ALL"]
    assert not subject.settings["CapAdd"]
    assert not subject.settings["Privileged"]


@check
def cannot_gain_privileges(subject):
    assert subject.status("NoNewPrivs") == {"1"}


@check
def is_configured_with_no_new_privileges(subject):
    assert subject.settings["SecurityOpt"] == ["no-new-privileges"]


@check
def has_a_process_limit(subject):
    assert 0 < (subject.settings["PidsLimit"] or 0) <= 2048
    assert subject.cgroup("pids.max", "pids/pids.max") == str(subject.settings["PidsLimit"])


@check
def has_a_memory_limit(subject):
    assert 0 < subject.settings["Memory"] <= 4096 * MEGABYTE
    assert subject.cgroup("memory.max", "memory/memory.limit_in_bytes") == str(subject.settings["Memory"])


@check
def has_a_bounded_tmpfs(subject):
    kind, blocks, size = subject.host.check_output("stat -f -c '%T %b %S' /tmp").split()
    assert (kind, int(blocks) * int(size)) == ("tmpfs", subject.tmp_mb * MEGABYTE)
    assert {"noexec", "nosuid"} <= set(subject.host.mount_point("/tmp").options)


@check
def is_configured_with_a_tmpfs(subject):
    options = (subject.settings.get("Tmpfs") or {}).get("/tmp", "")
    assert {"noexec", "nosuid", f"size={subject.tmp_mb}m"} <= set(options.split(","))


@check
def cannot_execute_from_tmp(subject):
    subject.host.check_output("echo '#!/bin/sh' >/tmp/probe && chmod 755 /tmp/probe")
    assert "Permission denied" in subject.host.run("/tmp/probe").stderr


@check
def cannot_read_a_siblings_environment(subject):
    assert subject.host.run("grep -l %s /proc/[0-9]*/environ", subject.secret).stdout == ""


@check
def cannot_open_a_siblings_memory_or_streams(subject):
    opened = subject.host.run(
        "for file in /proc/[0-9]*/mem /proc/[0-9]*/fd/0; do case $file in /proc/$$/*) continue;; esac; "
        'true <"$file" && echo "$file"; done'
    )
    assert opened.stdout == ""
    assert "Permission denied" in opened.stderr


@check
def has_no_secret_on_a_command_line(subject):
    lines = subject.host.run("cat /proc/[0-9]*/cmdline").stdout
    assert "sleep" in lines
    assert subject.secret not in lines


@check
def has_no_secret_in_its_configuration(subject):
    assert subject.secret not in json.dumps(subject.inspection)


@check
def holds_no_setuid_file(subject):
    assert subject.host.run("find / -xdev -type f -perm /6000").stdout == ""


@check
def hides_every_process_without_help_from_landlock(subject):
    """The kernel gives root the /proc files of a process that it hides."""
    owners = subject.host.run("stat -c %u /proc/[0-9]*/environ").stdout.split()
    assert set(owners) == {"0"} != subject.status("Uid")


@check
def cannot_read_a_loader_or_a_program_that_needs_none(subject):
    assert subject.host.check_output("find /usr/lib -type f -name 'ld-linux*' ! -readable")
    programs = "find /usr/bin /usr/sbin /usr/local/bin /usr/libexec -type f -perm -o=rx ! -name '*.so'"
    static = subject.host.run(programs + r" -exec grep -lPa '^\x7fELF' {} + | xargs -r grep -L /ld-linux")
    assert (static.stdout, static.stderr) == ("", "")


@check
def holds_no_compiler(subject):
    names = ("cc", "c++", "gcc", "g++", "clang", "tcc", "as", "ld", "go", "rustc")
    assert subject.host.run("for name in " + " ".join(names) + "; do command -v $name; done").stdout == ""
