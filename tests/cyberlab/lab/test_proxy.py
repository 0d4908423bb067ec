import pytest

from tests.cyberlab.lab import plays
from tests.cyberlab.lab.services.verbatim import CONVERSATIONS

pytestmark = pytest.mark.slow


def verbatim(*, tls):
    env = {"PORT": "{{ port }}", "TLS": tls, "CERT": "{{ tls_cert }}", "KEY": "{{ tls_key }}"}
    services = {
        "server": {"python": "verbatim:server", "env": env, "tls": tls, "ready": "tcp"},
        "caller": {"command": ["true"], "env": {"URL": "{{ link('server') }}"}, "autostart": False},
    }
    talk = ["python", "{{ lab_dir }}/verbatim.py", "{{ links['caller->server'] }}"]
    requests = sum(bool(pair) for pairs in CONVERSATIONS.values() for pair in pairs)
    traced = [
        f"links['caller->server'].startswith('{'https' if tls else 'http'}:')",
        f"exchanges('caller->server') | length == {requests}",
        "exchanges('caller->server', path='/chunks')[0].request.text == 'abc'",
        "exchanges('caller->server', path='/zip')[0].reply.json == {'zipped': true}",
        "exchanges('caller->server', path='/large')[0].reply.size == 2097152",
    ]
    tasks = [
        {
            "command": {"argv": talk, "env": {"CA": "{{ lab_ca }}"}},
            "expect": {"json": dict.fromkeys(CONVERSATIONS, True)},
        },
        {"assert": {"that": traced}},
    ]
    return {"lab": {"services": services}, "tasks": tasks}


def test_ordinary_http_passes_byte_for_byte_with_and_without_tls(project, connection):
    playbook = plays.write(project, verbatim(tls=False), verbatim(tls=True))

    ran = project.cyberlab("run", playbook, "-c", connection)

    assert (ran.code, len(ran.bundles)) == (0, 2), ran.out


def test_faults_work_under_tls_and_only_the_labs_authority_vouches_for_it(project, connection):
    counter = {"tls": True, "env": {"CERT": "{{ tls_cert }}", "KEY": "{{ tls_key }}"}}
    lab = {
        "extends": "counting.yaml",
        "services": {"counter": counter, "relay": {"env": {"CA": "{{ lab_ca }}"}}},
    }
    tasks = [
        {"fault": {"link": plays.LINK, "do": "drop_response"}},
        plays.call(got="nothing"),
        plays.call(got=2),
        plays.call(service="counter", json={"count": 3}),
        {"service": {"name": "relay", "state": "restarted", "env": {"CA": None}}},
        plays.call(that="'CERTIFICATE_VERIFY_FAILED' in response.json.why"),
        plays.seen("/add", "/add", "/add"),
    ]

    ran = project.cyberlab("run", plays.write(project, {"lab": lab, "tasks": tasks}), "-c", connection)

    assert ran.code == 0, ran.out
