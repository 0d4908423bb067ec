import pytest
from hypothesis import given
from hypothesis import strategies as st

from cyberlab.proof.report import allowed
from cyberlab.proof.scan import objections, secrets_in

COMMIT = "0123456789abcdef" * 2 + "01234567"
MASKER = secrets_in(
    {"DEPLOY_TOKEN": "correct-horse\n", "BRANCH": "rolled_back", "API_KEY": "1", "PASSWORD": "Grüße aus Köln"}
)
PLANTED = {
    "a masked secret": ("got [secret:api_token]", "a secret"),
    "a secret of the environment": ("it is correct-horse!", "a secret"),
    "one that is not ASCII": ("Grüße aus Köln", "a secret"),
    "random hexadecimal": ("f3" * 24, "a secret"),
    "a ServiceAccount token": ("eyJhbGciOiJSUzI1.e30.c2ln", "a secret"),
    "a private key": ("-----BEGIN PRIVATE KEY-----", "a secret"),
    "a field for a secret": ({"apiToken": 1}, "a secret"),
    "a secret as a name": ({"correct-horse": 1}, "a secret"),
    "a path": ("/home/ana/.kube/config", "an absolute path"),
    "a path in a sentence": ("cannot open '/srv/x'", "an absolute path"),
    "a path in a URL": ("file:///srv/x", "an absolute path"),
    "a path as a name": ({"/srv/x": 1}, "an absolute path"),
    "a Windows path": (r"C:\Users\ana", "an absolute path"),
    "a Pod template": ({"containers": []}, "a Pod template"),
    "a payload": ({"payload": "x"}, "a payload"),
    "a payload as text": ('{"status": "firing"}', "a payload"),
    "a prompt": ({"system_prompt": "x"}, "a prompt"),
    "an environment": ({"LANG": "C"}, "an environment"),
    "an environment as text": ("LANG=C", "an environment"),
}
CLEAN = {
    "commit": COMMIT,
    "bundle": "LAB-b666d11e-f072-4060-a0b8-4ab16a44d955",
    "name": "Without the token, shop/payments is untouched (1/2)",
    "observed": {"decision": "rolled_back", "metric": 1.0, "token_count": 0, "none": None},
}


def buried(value, path):
    for step in path:
        value = [0, value] if step == "list" else {"fine": "text", step: value}
    return value


def test_a_clean_report_meets_no_objection():
    assert list(objections(CLEAN, MASKER, [COMMIT])) == []


@pytest.mark.parametrize(("planted", "kind"), PLANTED.values(), ids=PLANTED)
@given(path=st.lists(st.sampled_from(["list", "checks"]), max_size=60))
def test_what_is_planted_is_found_at_any_depth_and_not_repeated(planted, kind, path):
    (objection,) = objections(CLEAN | {"parts": buried(planted, path)}, MASKER, [COMMIT])

    assert objection.endswith(f"like {kind}")
    assert objection.count("[1]") == path.count("list")
    assert not any(leak in objection for leak in ("correct-horse", "/srv", str(planted)))


def test_the_allowlist_applies_at_any_depth():
    observed = {"metric": [{"count": 1, "note": "x", "metric": {"note": "y"}}], "note": {"count": 2}}

    assert allowed(observed, {"metric", "count"}) == {"metric": [{"count": 1, "metric": {}}]}
