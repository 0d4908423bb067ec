"""Chained HTTP checks, whole process. Each step asks for the last reply's token, and checks status and body.

Our time includes starting the service and writing the signed bundle; the peers get a service that already runs.
Chaos Toolkit cannot pass one reply to the next step, so its paths are written out, and it checks the
status alone. Hurl writes its JSON and JUnit reports, which are the nearest that it has to a bundle.
"""

import json
import shutil
import subprocess
import sys
from contextlib import ExitStack, suppress
from functools import partial
from itertools import accumulate, count

import yaml

from cyberlab.runtimes.ports import Ports
from tests.bench import relay
from tests.bench.measure import Row, interleaved, ms, peer, run, timed
from tests.support import BIN, ROOT


class Plain(yaml.SafeDumper):
    def ignore_aliases(self, data):
        return True


def write(path, value):
    path.write_text(yaml.dump(value, Dumper=Plain, sort_keys=False))
    return path


def tokens(steps):
    """What each step must be given."""
    return list(accumulate(range(steps), lambda token, _: relay.after(token), initial="start"))[1:]


def playbook(folder, steps):
    (folder / "lab").mkdir(exist_ok=True)
    shutil.copy(relay.__file__, folder / "lab")
    tasks = [
        {
            "name": f"step {n}",
            "http": {"service": "relay", "path": f"/step/{{{{ r{n - 1}.json.next }}}}" if n else "/step/start"},
            "register": f"r{n}",
            "expect": {"status": 200, "json": {"ok": True, "next": token}},
        }
        for n, token in enumerate(tokens(steps))
    ]
    lab = {"services": {"relay": {"python": "relay:main", "args": ["{{ port }}"], "ready": "tcp"}}}
    return write(folder / f"lab/ours-{steps}.yaml", [{"name": "Chained checks", "lab": lab, "tasks": tasks}])


def ours(folder, steps, connection="local"):
    options = ["-c", connection, "--artifacts", folder / "artifacts", "--keys", folder / "keys"]
    return timed(partial(run, BIN / "cyberlab", "run", playbook(folder, steps), *options))


def chaos_toolkit(folder, steps, url):
    probes = [
        {
            "type": "probe",
            "name": f"step {n}",
            "provider": {"type": "http", "url": f"{url}/step/{asked}"},
            "tolerance": 200,
        }
        for n, asked in enumerate(["start", *tokens(steps - 1)])
    ]
    hypothesis = {"title": "Chained checks", "probes": probes}
    path = folder / f"chaos-{steps}.json"
    path.write_text(
        json.dumps({"title": "t", "description": "d", "steady-state-hypothesis": hypothesis, "method": []})
    )
    command = [peer("chaostoolkit") / "chaos", "--no-version-check", "run", path]
    return timed(partial(run, *command, "--hypothesis-strategy", "before-method-only", cwd=folder))


def tavern(folder, steps, url):
    stages = [
        {
            "name": f"step {n}",
            "request": {"method": "GET", "url": f"{url}/step/{'{token}' if n else 'start'}"},
            "response": {
                "status_code": 200,
                "json": {"ok": True, "next": token},
                "save": {"json": {"token": "next"}},
            },
        }
        for n, token in enumerate(tokens(steps))
    ]
    path = write(folder / f"test_{steps}.tavern.yaml", {"test_name": "Chained checks", "stages": stages})
    return timed(partial(run, peer("tavern") / "pytest", "-q", path, cwd=folder))


def ansible(folder, steps, url):
    tasks = [
        {
            "name": f"step {n}",
            "uri": {"url": f"{url}/step/{{{{ r{n - 1}.json.next }}}}" if n else f"{url}/step/start"},
            "register": f"r{n}",
            "failed_when": f"r{n}.status != 200 or not r{n}.json.ok or r{n}.json.next != '{token}'",
        }
        for n, token in enumerate(tokens(steps))
    ]
    path = write(
        folder / f"ansible-{steps}.yaml", [{"hosts": "localhost", "gather_facts": False, "tasks": tasks}]
    )
    env = {"ANSIBLE_PIPELINING": "true", "ANSIBLE_HOME": str(folder), "LC_ALL": "C.UTF-8"}
    return timed(partial(run, peer("ansible") / "ansible-playbook", path, cwd=folder, env=env))


def hurl_program():
    """One on `PATH`, or else cargo's, whose build needs the headers of libcurl, libxml2 and libclang."""
    root = ROOT / ".venv/peers/hurl"
    if found := shutil.which("hurl") or shutil.which(root / "bin/hurl"):
        return found
    with suppress(FileNotFoundError):
        subprocess.run(["cargo", "install", "--quiet", "--locked", "--root", root, "hurl@8.0.1"])
    return shutil.which(root / "bin/hurl")


def hurl(folder, steps, url):
    entries = [
        f"""GET {url}/step/{"{{token}}" if n else "start"}
HTTP 200
[Captures]
token: jsonpath "$.next"
[Asserts]
jsonpath "$.ok" == true
jsonpath "$.next" == "{token}"
"""
        for n, token in enumerate(tokens(steps))
    ]
    (path := folder / f"{steps}.hurl").write_text("\n".join(entries))
    program, runs = hurl_program(), count()

    def work():
        reports = folder / f"hurl-{steps}-{next(runs)}"  # it would read and add to those of an earlier run
        run(program, "--test", "--report-json", reports, "--report-junit", reports / "junit.xml", path)

    return timed(work)


def against(work, times, name, at_least):
    return Row(
        f"{work}, against {name}",
        f"{ms(times['ours'])}, {ms(times[name])}",
        times[name] / times["ours"],
        at_least,
    )


def rows(folder):
    with ExitStack() as stack:
        ports = Ports()
        stack.callback(ports.release)
        url = f"http://127.0.0.1:{(port := ports.reserve())}"
        server = stack.enter_context(
            subprocess.Popen([sys.executable, relay.__file__, str(port)], stdout=subprocess.PIPE)
        )
        stack.callback(server.kill)
        server.stdout.readline()

        peers = {"Hurl": hurl, "Chaos Toolkit": chaos_toolkit, "Tavern": tavern, "Ansible": ansible}
        if not (has_hurl := hurl_program()):
            yield Row("Hurl", "left out: it is not on `PATH`, and cargo could not install it")
        for steps, targets in (
            (2000, ({"Hurl": 1} if has_hurl else {}) | {"Chaos Toolkit": 2, "Tavern": 4}),
            (20, {"Chaos Toolkit": 2, "Tavern": 2, "Ansible": 20}),
        ):
            contenders = {"ours": ours(folder, steps)} | {
                name: peers[name](folder, steps, url) for name in targets
            }
            times = interleaved(contenders, rounds=5)
            for name, target in targets.items():
                yield against(f"{steps:,} chained HTTP checks", times, name, target)

    kinds = ("local", "docker")
    times = interleaved({(kind, n): ours(folder, n, kind) for kind in kinds for n in (20, 2000)}, rounds=7)
    local, docker = ((times[kind, 2000] - times[kind, 20]) / 1980 for kind in kinds)
    yield Row(
        "One more check, `-c docker` against local", f"{ms(docker)}, {ms(local)}", docker / local, at_most=1.3
    )
