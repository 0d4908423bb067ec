import base64
from pathlib import Path

import pytest

from cyberguard import kubeconfig
from cyberlab.lab.authority import Authority

CONFIG = """
current-context: other
clusters:
  - {name: lab, cluster: {server: "https://127.0.0.1:6443", certificate-authority: lab_ca.pem}}
users:
  - {name: robot, user: {tokenFile: token}}
contexts:
  - {name: lab, context: {cluster: lab, user: robot}}
"""


@pytest.fixture
def read(tmp_path):
    Authority(tmp_path)

    def read(text):
        (tmp_path / "config").write_bytes(text.encode())
        return kubeconfig.read(tmp_path / "config", "lab")

    return read


def test_the_cluster_is_known_by_its_authority_however_that_is_written(read, tmp_path):
    access = read(CONFIG)
    assert (access.origin, access.token) == ("https://127.0.0.1:6443", tmp_path / "token")

    data = base64.b64encode(Path(tmp_path, "lab_ca.pem").read_bytes().replace(b"\n", b"\r\n")).decode()
    assert read(CONFIG.replace(": lab_ca.pem", f"-data: {data}")).identity == access.identity
    Authority(tmp_path)
    assert read(CONFIG).identity != access.identity


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("{name: lab, context", "{name: other, context", "one context named 'lab', and has: other"),
        ("https:", "http:", "needs an https server"),
        ("certificate-authority: lab_ca.pem", "insecure-skip-tls-verify: true", "certificate-authority"),
        ("tokenFile: token", "exec: {command: login}", "needs a token or a tokenFile"),
        ("tokenFile: token", 'token: "hunter2', "^it is not YAML$"),
    ],
)
def test_what_cannot_be_used_is_named(read, old, new, cause):
    with pytest.raises(ValueError, match=cause):
        read(CONFIG.replace(old, new))
