"""Every route of every service, as the services themselves declare them, against every kind of bad request."""

import asyncio
import json
import re
import socket
import sqlite3
from contextlib import closing
from pkgutil import resolve_name

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from cyberguard.settings import Settings
from cyberguard.web.routes import MIB
from cyberlab.supervisor.authority import Authority
from tests.cyberguard.services import PROPOSAL, SECRET, TOKENS, Services
from tests.support import ROOT

pytestmark = pytest.mark.slow

BAD_BODIES = {
    "not JSON": (b"{nope", 400, "malformed_json"),
    "not UTF-8": (b'{"reason": "\xff"}', 400, "malformed_json"),
    "half a surrogate pair": (b'{"\\ud800": 1}', 400, "malformed_json"),
    "nested too deep": (b"[" * 65 + b"]" * 65, 400, "too_deep"),
    "nested far too deep": (b'{"a":' * 100_000, 400, "too_deep"),
    "a list": (b"[]", 422, "invalid_body"),
    "null": (b"null", 422, "invalid_body"),
    "an unknown field": (b'{"surprise": 1}', 422, "invalid_body"),
}


class WithEveryTool(Services):
    """The gateway offers the cluster's tools too. No bad request may get as far as the cluster."""

    def __init__(self, folder):
        super().__init__(folder)
        server = self.url["identity"].replace("http:", "https:")
        cluster = {"server": server, "certificate-authority": Authority(folder).paths["lab_ca"]}
        kubeconfig = {
            "clusters": [{"name": "lab", "cluster": cluster}],
            "users": [{"name": "lab", "user": {"token": "unused"}}],
            "contexts": [{"name": "lab", "context": {"cluster": "lab", "user": "lab"}}],
        }
        (folder / "kubeconfig").write_text(json.dumps(kubeconfig))

    def settings(self, name):
        more = {
            "CYBERGUARD_KUBECONFIG": str(self.folder / "kubeconfig"),
            "CYBERGUARD_KUBE_CONTEXT": "lab",
            "CYBERGUARD_PROMETHEUS_URL": self.url["identity"],
            "CYBERGUARD_EXECUTOR_TOKEN": SECRET["EXECUTOR_TOKEN"],
        }
        return super().settings(name) | (more if name == "gateway" else {})


class Lab:
    def __init__(self, services):
        self.services = services.start(*TOKENS)
        self.action_id = services.executed()["action_id"]
        self.routes = [(name, route) for name in TOKENS for route in self._declared(name)]
        self.posts = [(name, route) for name, route in self.routes if route.method == "POST"]
        self.stored = self._stored()

    def _declared(self, name):
        build = resolve_name(f"cyberguard.{name}.main:main").callback.__wrapped__
        folder = self.services.folder / "declared" / name
        env = self.services.settings(name) | {"CYBERGUARD_DATA_DIR": str(folder)}
        options = {"db": folder / "db", "extra_accounts": 0} if name == "identity" else {}
        return asyncio.run(build(Settings(env, ["EXECUTOR_TOKEN"], self.services.secrets_file), **options))

    def _stored(self):
        rows = []
        for database in sorted(self.services.folder.glob("*/*.db")):
            with closing(sqlite3.connect(database)) as db:
                rows += db.iterdump()
        return rows

    def call(self, name, route, segment=None, method=None, **options):
        path = re.sub(r"\{\w+\}", segment or self.action_id, route.path)
        token = "LAB_TARGET_TOKEN" if path == "/access" else None
        token = "AUDIT_READER_TOKEN" if name == "executor" and re.match("/audit/(?!witness)", path) else token
        token = "BRIDGE_TOKEN" if (name, path) == ("gateway", "/alerts") else token
        return self.services.call(name, method or route.method, path, token, **options)

    def assert_refused(self, reply, status, error):
        assert (reply.status_code, reply.json()["error"]) == (status, error), reply.url
        assert reply.json()["reason"]

    def assert_unharmed(self):
        assert self._stored() == self.stored
        assert not any("Traceback" in self.services.log(name) for name in TOKENS)


@pytest.fixture(scope="module")
def shared_lab(tmp_path_factory):
    with WithEveryTool(tmp_path_factory.mktemp("services")) as services:
        yield Lab(services)


@pytest.fixture
def lab(shared_lab):
    yield shared_lab
    shared_lab.assert_unharmed()


def test_the_tools_of_both_labs_are_among_the_routes(lab):
    assert {"/tools/guardian/rollback_deployment", "/tools/recovery/metrics"} <= {r.path for _, r in lab.posts}


def test_only_health_and_the_consoles_own_files_are_open(lab):
    assert {route.path.split("/")[1] for _, route in lab.routes if not route.roles} <= {"health", "console"}


@pytest.mark.parametrize("header", ["", "Bearer", "Bearer wrong", "Bearer é", f"Basic {SECRET['API_TOKEN']}"])
def test_a_bad_token_gets_401(lab, header):
    for name, route in lab.routes:
        if route.roles:
            lab.assert_refused(lab.call(name, route, headers={"Authorization": header}), 401, "bad_token")


@pytest.mark.parametrize(("body", "status", "error"), BAD_BODIES.values(), ids=BAD_BODIES)
def test_a_bad_body_gets_a_reason(lab, body, status, error):
    for name, route in lab.posts:
        lab.assert_refused(lab.call(name, route, data=body), status, error)


@pytest.mark.parametrize("chunked", [False, True])
def test_an_oversized_body_gets_413(lab, chunked):
    for name, route in lab.posts:
        body = b" " * route.max_body + b"{}"
        lab.assert_refused(lab.call(name, route, data=iter([body]) if chunked else body), 413, "body_too_large")


def test_a_huge_body_is_refused_before_it_is_sent(lab):
    with socket.create_connection(("127.0.0.1", lab.services.port["executor"]), timeout=10) as connection:
        token = SECRET["EXECUTOR_TOKEN"]
        head = f"POST /actions/propose HTTP/1.1\r\nHost: x\r\nAuthorization: Bearer {token}\r\n"
        connection.sendall(f"{head}Content-Length: {10_000 * MIB}\r\n\r\n".encode())
        reply = connection.makefile("rb").read()

    assert reply.startswith(b"HTTP/1.1 413")
    assert reply.endswith(b'"the body is over the limit of 1 MiB"}')


@pytest.mark.parametrize("segment", ["%ff", "%00", "a%2Fb", "a%0A", "-", "x" * 5000, "%E2%80%AE"])
def test_a_bad_id_in_the_path_gets_a_reason(lab, segment):
    for name, route in lab.routes:
        if "{" in route.path:
            reply = lab.call(name, route, segment)
            assert reply.status_code in (404, 422), reply.url
            assert reply.json()["reason"]


@pytest.mark.parametrize(
    "query", ["limit=0", "limit=many", "limit=1&limit=2", "before=-1", f"before={10**30}", "limt=1", "%ff=%ff"]
)
def test_a_bad_query_gets_a_reason(lab, query):
    for name, path in (("executor", "/actions"), ("gateway", "/incidents")):
        lab.assert_refused(lab.services.call(name, "GET", f"{path}?{query}"), 422, "invalid_query")


def test_a_wrong_method_or_route_gets_a_reason(lab):
    for name, route in lab.routes:
        lab.assert_refused(lab.call(name, route, method="DELETE"), 405, "wrong_method")
        lab.assert_refused(lab.call(name, route, method="BREW"), 405, "method_not_allowed")
    for name in TOKENS:
        lab.assert_refused(lab.services.call(name, "POST", "/nowhere", data=b"x"), 404, "no_such_route")


WRONG = st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False, allow_infinity=False)
WRONG |= st.lists(st.text(), max_size=2) | st.sampled_from(["", " ", "\n", "x" * 5000, {}])


@settings(max_examples=150)
@given(field=st.sampled_from(list(PROPOSAL)), value=WRONG)
def test_a_proposal_with_a_wrong_field_is_refused_by_that_fields_name(shared_lab, field, value):
    body = PROPOSAL | {"idempotency_key": "fresh", field: value}

    reply = shared_lab.services.call("executor", "POST", "/actions/propose", json=body)

    assert reply.status_code == 422
    assert field in reply.json()["reason"]
    shared_lab.assert_unharmed()


def test_the_manual_lists_every_route(lab):
    manual = (ROOT / "docs/http-api.md").read_text()
    routes = [
        f"`{r.method} {r.path}`" for _, r in lab.routes if not r.path.startswith(("/tools/", "/console/"))
    ]

    assert [route for route in routes if route not in manual] == []
