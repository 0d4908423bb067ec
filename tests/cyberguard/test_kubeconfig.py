import asyncio
import base64
import json
import ssl
import subprocess
from pathlib import Path

import pytest
import yaml

from cyberguard import kubeconfig
from cyberguard.kube import Cluster, Target
from cyberguard.web.client import NoAnswer

CONFIG = """
current-context: other
clusters:
  - {name: lab, cluster: {server: "https://127.0.0.1:6443", certificate-authority: lab_ca.pem}}
users:
  - {name: robot, user: {tokenFile: token}}
contexts:
  - {name: lab, context: {cluster: lab, user: robot}}
"""


def issue(folder, name, signer=None, host=None):
    """Write a certificate without key usage, as older tools do: a server's for `host`, or an authority's."""
    extension = f"subjectAltName={host}" if host else "basicConstraints=critical,CA:TRUE"
    command = ["openssl", "req", "-x509", "-config", "/dev/null", "-subj", f"/CN={name}", "-addext", extension]
    command += ["-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes"]
    command += ["-keyout", f"{name}.key", "-out", f"{name}.pem"]
    command += ["-CA", f"{signer}.pem", "-CAkey", f"{signer}.key"] if signer else []
    subprocess.run(command, cwd=folder, check=True, capture_output=True)


@pytest.fixture
def read(tmp_path):
    issue(tmp_path, "lab_ca")

    def read(text):
        (tmp_path / "config").write_bytes(text.encode())
        return kubeconfig.read(tmp_path / "config", "lab")

    return read


def test_the_cluster_is_known_by_its_authority_however_that_is_written(read, tmp_path):
    access = read(CONFIG)
    assert (access.origin, access.token) == ("https://127.0.0.1:6443", tmp_path / "token")

    data = base64.b64encode(Path(tmp_path, "lab_ca.pem").read_bytes().replace(b"\n", b"\r\n")).decode()
    assert read(CONFIG.replace(": lab_ca.pem", f"-data: {data}")).identity == access.identity
    issue(tmp_path, "lab_ca")
    assert read(CONFIG).identity != access.identity


def beside(entry):
    return lambda data: CONFIG.replace("clusters:", f"clusters:\n  - {entry}")


SPELLINGS = {
    "wrapped Base64": lambda data: CONFIG.replace(": lab_ca.pem", f"-data: {json.dumps(data)}"),
    "empty data beside a path": lambda data: CONFIG.replace(
        "server:", "certificate-authority-data: '', server:"
    ),
    "another cluster without a server": beside("{name: other, cluster: {insecure-skip-tls-verify: true}}"),
    "another cluster with bad data": beside("{name: other, cluster: {certificate-authority-data: '*'}}"),
    "names that look like dates": lambda data: CONFIG.replace("robot", "2026-03-01"),
    "a server without a scheme": lambda data: CONFIG.replace("https://", ""),
    "a trailing slash": lambda data: CONFIG.replace(":6443", ":6443/"),
    "JSON with tabs": lambda data: json.dumps(yaml.safe_load(CONFIG), indent="\t"),
    "a second document": lambda data: CONFIG + "---\n",
    "saved on Windows": lambda data: "\ufeff" + CONFIG.replace("\n", "\r\n"),
}


@pytest.mark.parametrize("spell", SPELLINGS.values(), ids=SPELLINGS)
def test_other_spellings_that_kubectl_reads_give_the_same_access(read, tmp_path, spell):
    data = base64.encodebytes((tmp_path / "lab_ca.pem").read_bytes()).decode()
    assert read(spell(data))._replace(tls=None) == read(CONFIG)._replace(tls=None)


class Settings(dict):
    backend_timeout = 10

    def get(self, name, kind):
        return self[name]


@pytest.fixture
def ask(read, tmp_path):
    """Ask a TLS server whose certificate is for `host` for a Deployment, and give the path that it saw."""

    async def ask(host, server, more="", signer="lab_ca"):
        issue(tmp_path, "server", signer, host)
        tls, paths = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER), []
        tls.load_cert_chain(tmp_path / "server.pem", tmp_path / "server.key")

        async def reply(reader, writer):
            paths.append((await reader.readuntil(b"\r\n\r\n")).split()[1].decode())
            body = b'{"kind": "Status", "reason": "NotFound"}'
            writer.write(b"HTTP/1.0 404 Not Found\r\nContent-Length: %d\r\n\r\n%s" % (len(body), body))
            writer.close()

        async with await asyncio.start_server(reply, "127.0.0.1", 0, ssl=tls) as listener:
            address = server.format(listener.sockets[0].getsockname()[1])
            text = CONFIG.replace('"https://127.0.0.1:6443"', f'"https://{address}"{more}')
            read(text.replace("tokenFile:", "token:"))
            cluster = Cluster(Settings(KUBECONFIG=str(tmp_path / "config"), KUBE_CONTEXT="lab"))
            assert await cluster.deployment(Target("shop", "payments")) is None
        return paths[0].removesuffix("/apis/apps/v1/namespaces/shop/deployments/payments")

    return lambda *args, **kwargs: asyncio.run(ask(*args, **kwargs))


@pytest.mark.parametrize(
    ("host", "server", "more", "base_path"),
    [
        ("IP:127.0.0.1", "127.0.0.1:{}", "", ""),
        ("DNS:localhost", "localhost:{}", "", ""),
        ("DNS:kubernetes", "127.0.0.1:{}", ", tls-server-name: kubernetes", ""),
        ("IP:127.0.0.1", "127.0.0.1:{}/k8s/clusters/c-1/", "", "/k8s/clusters/c-1"),
    ],
)
def test_the_server_is_checked_under_the_name_that_kubectl_uses(ask, host, server, more, base_path):
    assert ask(host, server, more) == base_path


@pytest.mark.parametrize(
    ("host", "more", "signer"),
    [
        ("DNS:kubernetes", "", "lab_ca"),
        ("IP:127.0.0.1", ", tls-server-name: kubernetes", "lab_ca"),
        ("IP:127.0.0.1", "", None),
    ],
    ids=["another name", "not the name that was given", "another authority"],
)
def test_any_other_certificate_is_refused(ask, host, more, signer):
    with pytest.raises(NoAnswer, match="CERTIFICATE_VERIFY_FAILED"):
        ask(host, "127.0.0.1:{}", more, signer)


def test_the_authority_may_be_an_intermediate(ask, tmp_path):
    issue(tmp_path, "root")
    issue(tmp_path, "lab_ca", "root")
    assert ask("IP:127.0.0.1", "127.0.0.1:{}") == ""


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("{name: lab, context", "{name: other, context", "one context named 'lab', and has: other"),
        ("https:", "http:", "needs an https server"),
        ("certificate-authority: lab_ca.pem", "insecure-skip-tls-verify: true", "certificate-authority"),
        ("tokenFile: token", "exec: {command: login}", "needs a token or a tokenFile"),
        ("tokenFile: token", 'token: "hunter2', "^it is not YAML at line [0-9]+$"),
        ("tokenFile: token", "token: t, as: admin", "impersonates"),
        ("127.0.0.1", "cluster.example", "the server of the cluster lab is refused: .* not a loopback"),
        ("certificate-authority:", "proxy-url: x, certificate-authority:", "proxy-url"),
        (": lab_ca.pem", "-data: '*'", "not Base64"),
        (": lab_ca.pem", "-data: bm90IFBFTQ==", "not a PEM certificate"),
        (CONFIG, "", "and has: none"),
    ],
)
def test_what_cannot_be_used_is_named(read, old, new, cause):
    with pytest.raises(ValueError, match=cause):
        read(CONFIG.replace(old, new))
