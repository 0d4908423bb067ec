"""What the lab makes of a Compose file before anything starts. None of this needs an engine."""

import re

import pytest
import yaml

from cyberlab.lab.compose import keys, serving
from cyberlab.lab.compose.project import resolve
from cyberlab.model.errors import BadUsage
from cyberlab.model.masking import Masker
from cyberlab.playbook import discovery
from cyberlab.playbook.load import load
from tests.support import ROOT


def loaded(project, services, lab="", **top):
    project.write("compose.yaml", yaml.safe_dump({"services": yaml.safe_load(services), **top}))
    return load(project.write("play.yaml", f"- lab: {{compose: compose.yaml, {lab}}}"))[0]


@pytest.mark.parametrize(
    ("setting", "said"),
    [
        ("privileged: true", "`privileged` of the service a: it would let the service out"),
        ("network_mode: host", "`network_mode` of the service a: it shares a namespace"),
        ("pid: host", "`pid` of the service a: it shares a namespace"),
        ("devices: [/dev/null]", "a device of the host"),
        ("deploy: {resources: {reservations: {devices: [{capabilities: [gpu]}]}}}", "a device of the host"),
        ("cap_add: [cap_net_admin]", "cap_net_admin could let the service out"),
        ("security_opt: ['seccomp:unconfined']", "only `no-new-privileges`"),
        ("volumes: ['/var/run/docker.sock:/s']", "gives the service the container engine"),
        ("volumes: ['/var/run:/s:ro']", "a part of the running host"),
        ("volumes: ['/:/host:ro']", "a part of the running host"),
        ("secrets: [vault]", "`vault` is external"),
    ],
)
def test_what_would_reach_the_host_is_refused_at_its_line(project, setting, said):
    with pytest.raises(BadUsage) as refusal:
        loaded(project, f"a: {{image: x, {setting}}}", secrets={"vault": {"external": True}})
    assert said in str(refusal.value)
    assert refusal.value.where.source.path.name == "compose.yaml"
    assert refusal.value.where.text.split(":")[0].strip() == setting.split(":")[0]


def test_both_remedies_for_a_refusal_work(project):
    services = "{a: {image: x, privileged: true}, b: {image: x, depends_on: {a: {condition: service_healthy}}}}"
    assert [*loaded(project, services, "services: {a: null}").lab.file.services] == ["b"]
    project.write("more.yaml", "services: {a: {privileged: !reset null}}")
    (play,) = load(project.write("play.yaml", "- lab: {compose: [compose.yaml, more.yaml]}"))
    assert play.lab.file.services["b"].after == ["a"]
    assert discovery.find([str(project.folder)]) == [play.origin.path], "a file with `!reset` is passed over"


def test_a_key_that_a_later_compose_adds_is_refused():
    assert [*keys.refusals({"image": "x", "x-ours": 1, "teleport": True})] == [
        ("teleport", "the lab does not know what it does")
    ]


def test_the_manual_lists_every_key():
    rows = re.findall(r"(?m)^\| (Honoured|Ignored|Refused) \| (.*?) \|", (ROOT / "docs/compose.md").read_text())
    for word, listed in (("Honoured", keys.HONOURED), ("Ignored", keys.IGNORED), ("Refused", keys.REFUSED)):
        assert {key for kind, row in rows if kind == word for key in re.findall(r"`(\w+)`", row)} == {*listed}


@pytest.mark.parametrize(
    ("lab", "said"),
    [
        ("services: {a: {watch_disk: true}}", "a is a container, so it has no `watch_disk`"),
        ("services: {a: {use: postgres}}", "a is a container, so it has no `use`"),
        ("services: {aa: {protocol: tcp}}", "the Compose files start no service `aa`"),
        ("services: {a: {protokol: tcp}}", "unknown key `protokol`"),
        ("services: {a: null}", "start 0 containers"),
        ("compose: [compose.yaml, compose.yml]", "there is no Compose file `compose.yml`"),
    ],
)
def test_a_mistake_in_the_lab_is_named(project, lab, said):
    project.write("compose.yaml", "services: {a: {image: x}}")
    lab = lab if lab.startswith("compose") else f"compose: compose.yaml, {lab}"
    with pytest.raises(BadUsage, match=re.escape(said)):
        load(project.write("play.yaml", f"- lab: {{{lab}}}"))


@pytest.mark.parametrize("name", ["play.yaml", "compose.yaml"])
def test_a_compose_file_in_the_place_of_a_lab_or_playbook_is_told_how_to_be_used(project, name):
    project.write("compose.yaml", "version: '3'\nservices: {a: {build: .}}")
    project.write("play.yaml", "- lab: compose.yaml")
    with pytest.raises(
        BadUsage, match=r"(?s)a Compose file.*lab: \{compose: FILE\}.*cyberlab init DIR --compose"
    ):
        load(project.folder / name)


def test_an_old_compose_is_named_and_the_other_playbooks_are_still_checked(project):
    project.write("compose.yaml", "services: {a: {image: x}}")
    project.write("a.yaml", "- lab: {compose: compose.yaml}")
    project.write("b.yaml", "- lab: identity")
    (old := project.write("old/docker-compose", "#!/bin/sh\necho 1.29.2\n")).chmod(0o755)
    ran = project.cyberlab("check", ".", env={"PATH": str(old.parent)})
    assert ran.code == 3
    assert f"not checked: a.yaml: {old} is version 1.29.2, which is too old" in ran.out
    assert "apt-get install" in ran.out
    assert "No mistakes in 1 other play." in ran.out


def test_values_that_are_kept_out_of_the_files_are_credentials_whatever_their_names(project):
    project.write(".env", "export LICENCE='from-dot-env$1' # quoted\nHOST=database\n")
    project.write("app.env", "SALT=from-env-file\n")
    project.write("key.txt", "from-a-secret\n")
    play = loaded(
        project,
        "database: {image: x, env_file: app.env, secrets: [key], environment: {A: plain-value}}",
        secrets={"key": {"file": "key.txt"}},
    )
    play.lab.compose.teach(masker := Masker())
    masked = masker.text("from-dot-env$1 from-env-file from-a-secret plain-value database")
    assert re.fullmatch(r"(\[credential:\d\] ){3}plain-value database", masked)


def test_so_is_what_the_shell_or_an_included_dotenv_puts_into_a_setting(project, monkeypatch):
    monkeypatch.setenv("ONE", "from-the-shell-1")
    monkeypatch.setenv("TWO", "from-the-shell-2")
    project.write("sub/.env", "THREE=from-included-3\n")
    project.write(
        "sub/c.yaml",
        "services: {b: {image: x, command: 'gunicorn ${THREE}', environment: [A=http://a:80/in-clear]}}",
    )
    service = "a: {image: x, command: 'run --licence=${ONE}', environment: {DSN: 'licence ${TWO}'}}"

    loaded(project, service, include=["sub/c.yaml"]).lab.compose.teach(masker := Masker())

    masked = masker.text("from-the-shell-1 from-the-shell-2 from-included-3 gunicorn http://a:80/in-clear")
    assert re.fullmatch(r"(\[credential:\d\] ){3}gunicorn http://a:80/in-clear", masked)


def test_a_malformed_line_of_dotenv_is_not_quoted(project):
    project.write(".env", 'A=1\nhunter2 "hunter2\n')
    with pytest.raises(BadUsage, match=r"\.env: line 2 is malformed") as refusal:
        loaded(project, "a: {image: x}")
    assert "hunter2" not in str(refusal.value)


AS_SAVED = {
    "a tab": ("compose.yaml", b"services:\n\ta: {image: x}", r"(?s)compose.yaml:2: not valid YAML.*not tabs"),
    "a Windows code page": (".env", "A=café".encode("cp1252"), "A of the service a is not UTF-8"),
    "UTF-16": (".env", "A=b".encode("utf-16"), "line 1 is malformed, or not UTF-8"),
}


@pytest.mark.parametrize(("name", "data", "said"), AS_SAVED.values(), ids=AS_SAVED)
def test_a_file_that_was_saved_wrongly_is_told_why(project, name, data, said):
    project.write("compose.yaml", "services: {a: {image: x, environment: [A], ports: !reset []}}")
    project.write(name, data)
    with pytest.raises(BadUsage, match=said):
        load(project.write("play.yaml", "- lab: {compose: compose.yaml}"))


def test_a_variable_that_is_not_set_is_warned_of(project):
    project.write(".env", "SET=1")
    play = loaded(project, "a: {image: x, command: '$SET $FORGOTTEN ${OPTIONAL:-}'}")
    assert (
        play.lab.compose.warning == "compose.yaml uses variables that are not set, and so are empty: FORGOTTEN"
    )


def test_what_each_service_serves_and_is_awaited_for(project):
    project.write("password.txt", "p@ss/word\n")
    found = resolve([project.write("compose.yaml", """
        services:
          web:
            image: x
            ports: ["8443:443", "53:53/udp"]
            environment: {DB_HOST: store, QUEUE: worker, CACHE: "redis://cache:7000/0", BASE: "cache:7"}
            depends_on: {migrate: {condition: service_completed_successfully}}
            healthcheck: {test: curl -f localhost/$$PATH}
          worker: {image: x, command: work}
          migrate: {image: x}
          cache: {image: x, command: serve}
          admin: {image: x, command: serve --bind=0.0.0.0:9000}
          db:
            image: x
            command: serve
            networks: {default: {aliases: [store]}}
            environment: {POSTGRES_DB: shop, POSTGRES_PASSWORD_FILE: /run/secrets/password}
            secrets: [password]
        secrets: {password: {file: password.txt}}
        """)])  # fmt: skip

    def described(name, *exposed):
        return serving.describe(found, name, {"ExposedPorts": {f"{port}/tcp": {} for port in exposed}})

    assert described("web", 80).ports == [443, 80]
    assert described("web").healthcheck == ["/bin/sh", "-c", "curl -f localhost/$PATH"]
    assert described("worker", 80).awaited is None, "it shares the image of a server"
    assert (described("migrate", 80).is_job, described("migrate", 80).awaited) == (True, None)
    assert (described("worker").awaits_idle, described("admin").awaited) == (True, [9000])
    assert described("cache").awaited == [7000]
    db = described("db", 80, 5432)
    assert (db.ports, db.awaited, db.protocols) == ([5432, 80], [5432], {5432: "postgres"})
    assert db.url == "postgresql://postgres:p%40ss%2Fword@ADDRESS/shop"


def test_init_writes_a_playbook_with_the_services_and_their_ports(project):
    project.write("my stack/compose.yaml", """
        services:
          db: {image: "postgres:17", ports: ["5432:5432"]}
          "no": {image: x, depends_on: [db]}
          client: {image: x}
          jobs: {image: x}
          edge: {image: x, volumes: ["/var/run/docker.sock:/var/run/docker.sock"]}
        """)  # fmt: skip
    project.write("my stack/compose.override.yaml", 'services: {"no": {ports: ["80:8000"]}}')
    assert project.cyberlab("init", "lab", "--compose", "my stack/compose.yaml").code == 0
    text = (project.folder / "lab/playbook.yaml").read_text()
    assert "#   db    5432 (postgres)\n#   jobs  no port found\n#   no    8000\n" in text
    assert "`services: {jobs: {port: 8000}}`" in text
    assert 'http: {service: "no", method: GET' in text
    uncommented = re.sub(r"(?m)^  # (invariants:|  .*)$", r"  \1", text)
    (play,) = load(project.write("lab/playbook.yaml", uncommented))
    assert ([*play.lab.file.services], len(play.entry.invariants)) == (["db", "jobs", "no"], 1)
    again = project.cyberlab("init", "lab", "--compose", "my stack/compose.yaml")
    assert (again.code, "already has playbook.yaml" in again.out) == (2, True)
