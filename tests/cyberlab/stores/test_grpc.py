"""gRPC on a link: etcd, under the C core, grpclib and its own Go client."""

import shutil
from functools import partial

import pytest

from tests.cyberlab.stores import plays
from tests.cyberlab.stores.plays import LINK, URL, exchanges, fault, passes, write
from tests.support import lacking

pytestmark = pytest.mark.slow

client = partial(plays.client, script="etcd.py")


@pytest.fixture(autouse=True)
def etcd():
    if not (shutil.which("etcd") and shutil.which("etcdctl")):
        lacking("etcd is not installed")


def lab(*more, tls=False):
    own, peer = f"http{'s' * tls}://127.0.0.1:{{{{ port }}}}", "http://127.0.0.1:{{ ports.peer }}"
    command = ["etcd", f"--listen-client-urls={own}", f"--advertise-client-urls={own}", *more]
    command += [f"--listen-peer-urls={peer}", "--heartbeat-interval=10", "--election-timeout=100"]
    return {"services": {"db": {"command": command, "ports": ["peer"], "tls": tls, "ready": "/health"}}}


def etcdctl(*words, url="{{ services.db.url }}", prints):
    command = {"argv": ["etcdctl", f"--endpoints={url}", *words], "env": {"ETCDCTL_API": "3"}}
    return {"command": command, "expect": {"that": f"response.stdout.split() == {prints.split()}"}}


def keys(stored):
    return etcdctl("get", "--prefix", "--keys-only", "", prints=stored)


def test_three_clients_of_grpc_are_read_with_their_streams(project):
    seen = passes(
        project,
        lab(),
        client("put", "a", prints="OK"),
        client("put_with_grpclib", "b", prints="OK"),
        etcdctl("get", "b", url=URL, prints="b 1"),
        client("put", "", prints="INVALID_ARGUMENT"),
        client("watch", "c", prints="True\nTrue"),
        {"assert": {"that": f"exchanges('{LINK}', request={{'json': {{'1': 'b', '2': '1'}}}}) | length == 1"}},
    )

    assert seen[:4] == [("KV/Put", "OK"), ("KV/Put", "OK"), ("KV/Range", "OK"), ("KV/Put", "INVALID_ARGUMENT")]
    assert sorted(seen[4:]) == [
        *[("KV/Put", "OK")] * 2,
        ("Watch/Watch", "OPEN"),
        *[("Watch/Watch event", "MESSAGE")] * 2,
    ]


def test_each_fault_on_grpc_leaves_etcd_as_it_says(project):
    passes(
        project,
        lab(),
        *(fault("drop_request", "KV/Put"), client("put", "a", prints="UNAVAILABLE")),
        *(fault("respond", "KV/Put", status=429), client("put", "b", prints="RESOURCE_EXHAUSTED")),
        *(fault("late", "KV/Put", id="slow"), client("put", "c", prints="UNAVAILABLE"), keys("")),
        *({"fault": {"release": "slow"}}, keys("c")),
        *(fault("drop_response", "KV/Put"), client("put", "d", prints="UNAVAILABLE")),
        *(fault("respond_after", "KV/Put", status=500), client("put", "e", prints="INTERNAL"), keys("c d e")),
        *(fault("drop_response", "Watch/Watch event", nth=2), client("watch", "f", prints="True\nUNAVAILABLE")),
        *(fault("cut_response", "KV/Put"), client("put", "g", prints="UNAVAILABLE")),
        *(fault("delay", "KV/Put", seconds=1.5), client("overtake", prints="False False True")),
    )


def test_grpc_is_read_under_tls_and_a_login_is_not_kept(project):
    secure = lab("--cert-file={{ tls_cert }}", "--key-file={{ tls_key }}", tls=True)
    assert passes(project, secure, client("put", "a", "{{ lab_ca }}", prints="OK")) == [("KV/Put", "OK")]

    ran = project.cyberlab(
        "run", write(project, lab(), [client("log_in", "open", "sesame", prints="FAILED_PRECONDITION")])
    )

    assert [each["operation"] for each in exchanges(ran)] == ["Auth/Authenticate"]
    assert not [path for path in ran.bundles[0].rglob("*.*") if b"open-sesame" in path.read_bytes()]
