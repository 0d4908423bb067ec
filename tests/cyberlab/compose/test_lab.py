"""Compose labs on a real engine. The services run in the lab's own image, so that none has to be built."""

import json
import re

import docker
import pytest

pytestmark = [pytest.mark.docker, pytest.mark.slow]

CHARGED_ONCE = """
- name: A charge is made once
  lab: {compose: compose.yaml}
  tasks:
    - {http: {service: api, method: POST, path: /orders}, expect: {status: 201}}
  explore: {retry_wait: 0}
  invariants:
    - name: One charge
      sql: {service: bank, db: bank.db, query: SELECT count(*) AS n FROM charges}
      expect: {rows: [{n: 1}]}
"""


def test_two_explorations_at_once_each_find_the_bug_with_no_link_written(team):
    """Each schedule counts one charge or two, so state that was shared or left over would show."""
    team.write("play.yaml", CHARGED_ONCE)
    options = ("--link", "api->bank", "--fault", "drop_request", "--fault", "drop_response", "--jobs", "1")
    runs = [team.start("explore", "play.yaml", *options, "--artifacts", name) for name in "ab"]
    for name, run in zip("ab", runs, strict=True):
        out, _ = run.communicate(timeout=300)
        assert run.returncode == 1, out
        (violation,) = (team.folder / name / "violations").iterdir()
        assert violation.name.startswith("drop_response-api-bank-post-charges"), out
        assert team.cyberlab("verify", name).code == 0
    manifest = json.loads((team.bundles()[0] / "manifest.json").read_bytes())
    assert manifest["ran_on"]["image of api"] == team.env["IMAGE"]


@pytest.mark.soak
@pytest.mark.parametrize("keep", ["", ", keep: [api]"], ids=["fresh", "kept"])
def test_every_fault_takes_effect_between_containers(team, keep):
    play = CHARGED_ONCE.replace("compose.yaml", f"compose.yaml{keep}")
    team.write("play.yaml", play.replace("count(*)", "count(*) <= 2"))
    ran = team.cyberlab("explore", "play.yaml", "--link", "api->bank", timeout=900)
    assert ran.code == 0, ran.out
    tried = re.search(r"Tried: .*? faults (.*?);", ran.out)[1].split(", ")
    assert {"refuse", "timeout", "cut_response", "late", "kill_caller_after", "kill_callee_before"} <= {*tried}


def test_faults_and_modules_work_on_containers(team):
    ran = team.play(r"""
        - lab: {compose: compose.yaml}
          tasks:
            - {name: It dropped to its user, http: {service: bank}, expect: {json: {uid: 999}}}
            - fault: {do: duplicate, link: api->bank}
            - {http: &order {service: api, method: POST, path: /orders}, expect: {status: 201}}
            - {sql: &count {service: bank, db: bank.db, query: SELECT count(*) AS n FROM charges}, expect: {rows: [n: 2]}}

            - fault: {do: kill_callee_after, link: api->bank}
            - {name: A dead callee refuses connections, http: *order, expect: {status: 503}}
            - {service: {name: api}, expect: {that: "'Connection refused' in response.log"}}
            - {http: {service: bank}, expect: {error: connection refused}}
            - {name: A kill keeps the volume, sql: *count, expect: {rows: [n: 3]}}
            - sql: {service: bank, db: /var/bank/bank.db, query: DELETE FROM charges WHERE rowid = 1}
            - file: {service: bank, src: bank.db, path: backup/bank.db}
            - {file: {service: bank, path: bank.db, state: absent}, expect: {exists: false}}
            - {file: {service: bank}, expect: {files: [backup]}}
            - file: {service: bank, src: backup/bank.db, path: bank.db}
            - service: {name: bank, state: started, env: {MODE: new}}
            - {http: {service: bank}, expect: {json: {env: {MODE: new}}}}
            - {http: *order, expect: {status: 201}}
            - {name: So does a new setting, sql: *count, expect: {rows: [n: 3]}}

            - service: {name: bank, state: paused}
            - {http: {service: bank, timeout: 0.2}, expect: {error: timeout}}
            - service: {name: bank, state: started}
            - command: {service: bank, argv: [sh, -c, 'pwd; cat; echo $X >&2; exit 4'], stdin: in, env: {X: out}}
              expect: {rc: 4, stdout: "/var/bank\nin", stderr: out}
            - command: {service: bank, argv: [sh, -c, "sleep 77 & sleep 77"], timeout: 0.5}
              expect: {rc: null}
            - {command: {service: bank, argv: [sh, -c, "grep -lz '^77$' /proc/*/cmdline"]}, expect: {rc: 1}}
            - command: [python, -c, "import sys, urllib.request as r; r.urlopen(sys.argv[1])", "{{ links['client->bank'] }}/s"]
            - assert: {that: ["exchanges('client->bank', path='/s') | length == 1", "exchanges('bank->api') == []"]}
            - fault: {do: refuse, link: api->bank}
            - {http: *order, expect: {status: 503}}

        - {lab: {compose: compose.yaml}, tasks: [sql: {service: bank, db: bank.db, query: DROP TABLE charges}]}
        """)  # noqa: E501  # fmt: skip
    assert re.search(r"(?s)PASSED.*`sql` cannot change the SQLite file of a running container", ran.out), (
        ran.out
    )
    assert team.cyberlab("verify", "artifacts").code == 0


@pytest.fixture
def in_external_volume(team):
    """Runs a script in a volume of the team's, which the Compose files can name as $VOLUME."""
    client = docker.from_env()
    volume = client.volumes.create()
    team.env["VOLUME"] = volume.name
    where = {"volumes": [f"{volume.name}:/kept"], "working_dir": "/kept", "network_mode": "none", "user": "0"}
    yield lambda script: client.containers.run(team.env["IMAGE"], ["sh", "-c", script], remove=True, **where)
    volume.remove()


def test_a_team_s_compose_file_is_honoured(team, in_external_volume):
    in_external_volume("touch theirs")
    team.write(".env", "LICENCE=licence-from-dotenv\n")
    team.write("api.env", "SALT=salt-from-a-file\n")
    team.write("token.txt", "token-from-a-secret")
    team.write("shared/seed", "the team's")
    team.write("more.yaml", """
        x-service: &service {image: "${IMAGE}", user: root, volumes: ["./app:/app:ro"]}
        services:
          api:
            env_file: api.env
            environment: {LICENCE: "${LICENCE}", COST: $$5}
            secrets: [token]
            configs: [{source: motd, target: /etc/motd, mode: 0o400}]
            volumes: ["./shared:/shared", "kept:/kept"]
            networks: [default, back]
            links: ["bank:vault"]
            depends_on:
              migrate: {condition: service_completed_successfully}
              bank: {condition: service_healthy}
          bank:
            healthcheck: {test: "echo . >>checks; [ $$(wc -l <checks) -ge 3 ]", interval: 1h}
            networks: {default: {aliases: [payments.internal]}}
          migrate:
            <<: *service
            entrypoint: [sh, -c]
            command: ["[ -e /tried ] || { touch /tried; exit 1; }; echo $$(id -u) >/shared/migrated"]
            restart: on-failure
            volumes: ["./shared:/shared"]
          greeter: {<<: *service, command: python /app/service.py greeter, networks: [back], scale: 2}
          debug: {image: absent, profiles: [debug]}
        networks: {back: }
        volumes: {kept: {external: true, name: "${VOLUME}"}}
        secrets: {token: {file: token.txt}}
        configs: {motd: {content: hello}}
        """)  # fmt: skip
    ran = team.play(r"""
        - lab:
            compose: [compose.yaml, more.yaml]
            services:
              api: {env: {VAULT: "{{ link('bank') }}", BANK_URL: null}}
              bank: {port: 8000, hostnames: ["*.bank.example"]}
          explore: {ignore: [link: bank->greeter]}
          tasks:
            - name: The greeter was awaited, though nothing says that it is a server
              command: {service: api, argv: [bash, -c, "read </dev/tcp/greeter/7777"]}
              expect: {rc: 0}
            - {http: {service: api}, register: api}
            - assert:
                that:
                  - api.json.env.COST == '$5' and api.json.env.VAULT == 'http://bank:8000'
                  - api.json.env.SALT[:5] == 'salt-' and api.json.env.LICENCE[:8] == 'licence-'
                  - api.json.env.BANK_URL is not defined
            - debug: {var: api.json.env}
            - command: {service: api, argv: [sh, -c, "cat /shared/*; echo; stat -c %a /etc/motd; wc -c </run/secrets/token"]}
              expect: {stdout: "0\nthe team's\n400\n19"}
            - {command: {service: api, argv: [cat, /run/secrets/token]}, register: token}
            - debug: {var: token.stdout}
            - {command: {service: api, argv: [touch, /app/new]}, expect: {rc: 1}}
            - name: An external volume starts empty too
              command: {service: api, argv: [sh, -c, "touch /kept/ours; ls /kept"]}
              expect: {stdout: ours}
            - {file: {service: bank, path: checks}, expect: {size: 6}}
            - command:
                service: api
                argv:
                  - python
                  - -c
                  - |
                    import socket, urllib.request
                    for url in "http://vault:8000", "http://payments.internal:8000", "https://eu.bank.example":
                        urllib.request.urlopen(url + "/named")
                    for *_, address in socket.getaddrinfo("greeter", 7777, type=socket.SOCK_STREAM):
                        greeter = socket.create_connection(address)
                        print(greeter.recv(99), greeter.send(b"hi"), greeter.recv(99))
              expect: {stdout: "b'hello\\n' 2 b'hi'\nb'hello\\n' 2 b'hi'"}
            - name: Services that share no network do not find each other
              command: {service: bank, argv: [getent, hosts, greeter]}
              expect: {rc: 2}
            - assert:
                that:
                  - exchanges('api->bank', path='/named') | length == 3
                  - exchanges('api->greeter', operation='turn') | length == 2
        """)  # noqa: E501  # fmt: skip
    assert ran.code == 0, ran.out
    assert [path.name for path in (team.folder / "shared").iterdir()] == ["seed"]
    assert in_external_volume("ls") == b"theirs\n"
    (bundle,) = ran.bundles
    assert {"greeter.log", "greeter@2.log"} <= {path.name for path in (bundle / "logs").iterdir()}
    assert (bundle / "playbook/more.yaml").is_file()
    kept = ran.out.encode() + b"".join(path.read_bytes() for path in bundle.rglob("*") if path.is_file())
    assert not re.search(rb"licence-from|salt-from|token-from", kept)
    assert team.cyberlab("verify", "artifacts").code == 0


def test_what_goes_wrong_is_named(team):
    team.write("compose.yaml", """
        services:
          a:
            image: ${IMAGE}
            command: python -Sc "import socket; socket.create_server(('127.0.0.1', 8000)).accept()"
            expose: [8000]
        """)  # fmt: skip
    ran = team.play("""
        - lab: {compose: compose.yaml, services: {a: {ready: [cat, /not-yet], ready_timeout: 2}}}
        - lab: {compose: compose.yaml, services: {a: {ready_timeout: 3}}}
        - lab: {compose: compose.yaml, services: {a: {command: [absent]}}}
        - lab: {compose: compose.yaml, services: {a: {ready: [getent, hosts, a]}}}
          tasks:
            - {command: {service: a, argv: [getent, hosts, api.stripe.example]}, expect: {rc: 2}}
        - lab: {compose: compose.yaml, services: {a: {ready: started}}}
          tasks: [service: {name: a, disk: full}]
        """)  # fmt: skip
    assert ran.code == 3
    for said in (
        "Its healthcheck failed: cat: /not-yet: No such file",
        "It listens on port 8000 of its loopback alone",
        '"absent": executable file not found',
        "a call from a to api.stripe.example was refused",
        "`disk` is not available in a Compose lab",
    ):
        assert said in " ".join(ran.out.split()), ran.out
