import subprocess

import pytest
from click.testing import CliRunner

from cyberguard import init_secrets
from cyberguard.cli import main
from cyberguard.settings import SECRETS, read_secrets_file
from tests.cyberguard.services import PROPOSAL, SECRET

REFUSED = {
    "short secret": ("executor", {"APPROVAL_SECRET": "x" * 31}, "APPROVAL_SECRET must have 32 characters"),
    "secret with a line break": ("gateway", {"API_TOKEN": "x" * 32 + "\n"}, "API_TOKEN must be printable"),
    "two equal secrets": ("identity", {"LAB_TARGET_TOKEN": SECRET["LAB_ADMIN_TOKEN"]}, "must differ from"),
    "account token at the executor": ("executor", {"LAB_TARGET_TOKEN": "x" * 32}, "secret of another role"),
    "audit key at the gateway": ("gateway", {"AUDIT_HMAC_KEY": "x" * 32}, "secret of another role"),
    "executor's token at identity": ("identity", {"EXECUTOR_TOKEN": "x" * 32}, "secret of another role"),
    "unknown mode": ("executor", {"EXECUTION_MODE": "live"}, "EXECUTION_MODE cannot be 'live'"),
    "no data folder": ("executor", {"DATA_DIR": ""}, "DATA_DIR is not set"),
    "lab without an address": ("executor", {"LAB_URL": ""}, "LAB_URL is not set"),
    "address with a path": ("executor", {"LAB_URL": "http://127.0.0.1:1/x"}, "bare origin"),
    "endless approvals": ("executor", {"APPROVAL_TTL_SECONDS": "inf"}, "at most a year"),
    "allowlist without a target": ("executor", {"ALLOWLIST": "disable_account"}, "not action:target"),
    "allowlist with a fixture": ("executor", {"ALLOWLIST": "block_ioc:x"}, "names block_ioc"),
}


@pytest.mark.parametrize(("service", "settings", "words"), REFUSED.values(), ids=REFUSED)
def test_a_service_refuses_to_start_and_names_the_setting(services, service, settings, words):
    env = services.settings(service) | {f"CYBERGUARD_{name}": value for name, value in settings.items()}

    ran = subprocess.run(services.command(service), env=env, capture_output=True, text=True, timeout=30)

    assert ran.returncode == 2
    assert words in ran.stderr
    assert not any(secret in ran.stderr for secret in SECRET.values())
    assert not (services.folder / service).exists()


def test_a_port_that_is_taken_is_named(services):
    services.start("identity")

    ran = subprocess.run(services.command("identity"), env={}, capture_output=True, text=True, timeout=30)

    assert ran.returncode == 1
    assert f"port {services.port['identity']}" in ran.stderr


def test_init_secrets_writes_distinct_secrets_for_the_owner_alone(tmp_path):
    path = tmp_path / "secrets.env"

    assert CliRunner().invoke(main, ["init-secrets", str(path)]).exit_code == 0

    secrets = read_secrets_file(path)
    assert list(secrets) == list(SECRETS)
    assert len({value for value in secrets.values() if len(value) >= 32}) == len(SECRETS)
    assert path.stat().st_mode & 0o777 == 0o600
    assert list(tmp_path.iterdir()) == [path]


def test_init_secrets_never_replaces_a_file(tmp_path):
    path = tmp_path / "secrets.env"
    path.write_text("mine")

    result = CliRunner().invoke(main, ["init-secrets", str(path)])

    assert (result.exit_code, path.read_text(), list(tmp_path.iterdir())) == (1, "mine", [path])
    assert "already exists" in result.output


def test_init_secrets_refuses_on_windows_before_writing(tmp_path, monkeypatch):
    monkeypatch.setattr(init_secrets, "sys", type("Windows", (), {"platform": "win32"}))

    result = CliRunner().invoke(main, ["init-secrets", str(tmp_path / "secrets.env")])

    assert (result.exit_code, list(tmp_path.iterdir())) == (1, [])
    assert "WSL" in result.output


@pytest.mark.parametrize(
    "saved",
    [
        "\ufeffCYBERGUARD_API_TOKEN=abc\r\n",
        "CYBERGUARD_API_TOKEN=abc  # for the agent\n# CYBERGUARD_API_TOKEN=old\n",
        "# the gateway\n\n  CYBERGUARD_API_TOKEN = abc  \n",
        "export CYBERGUARD_API_TOKEN=abc\n",
        'CYBERGUARD_API_TOKEN="abc"\n',
        "TZ=UTC\nKUBECONFIG=/etc/kube\nCYBERGUARD_ALLOWLIST= # none yet\nCYBERGUARD_API_TOKEN=abc",
    ],
)
def test_a_secrets_file_is_read_as_people_save_it(tmp_path, saved):
    (tmp_path / "secrets.env").write_bytes(saved.encode())

    assert read_secrets_file(tmp_path / "secrets.env") == {"API_TOKEN": "abc"}


def add_to_file(services, *lines):
    with services.secrets_file.open("a") as file:
        file.writelines(f"{line}\n" for line in lines)


def proposing(services, target):
    reply = services.call("executor", "POST", "/actions/propose", json=PROPOSAL | {"target": target})
    return reply.json().get("error")


def test_an_allowlist_in_the_file_is_enforced(services):
    add_to_file(services, "CYBERGUARD_EXECUTION_MODE=lab", "CYBERGUARD_ALLOWLIST=disable_account:user-1")
    services.start("identity", "executor", EXECUTION_MODE="")

    assert [proposing(services, target) for target in ("compromised-lab", "user-1")] == [
        "not_allowlisted",
        None,
    ]


def test_the_environment_outranks_the_file_and_the_log_says_so(services):
    add_to_file(services, "CYBERGUARD_ALLOWLIST=disable_account:user-1")
    services.start("identity", "executor", ALLOWLIST="disable_account:user-2")

    assert proposing(services, "user-1") == "not_allowlisted"
    assert "CYBERGUARD_ALLOWLIST in the environment overrides the value in" in services.log("executor")


UNUSABLE = {
    "misspelt": (b"CYBERGUARD_ALLOW_LIST=hidden", "did you mean CYBERGUARD_ALLOWLIST?"),
    "misspelt prefix": (b"CYBERGAURD_ALLOWLIST=hidden", "did you mean CYBERGUARD_ALLOWLIST?"),
    "no prefix": (b"ALLOWLIST=hidden", "did you mean CYBERGUARD_ALLOWLIST?"),
    "lower case": (b"cyberguard_allowlist=hidden", "did you mean CYBERGUARD_ALLOWLIST?"),
    "unknown": (b"CYBERGUARD_COLOUR=hidden", "CYBERGUARD_COLOUR is not a setting"),
    "YAML": (b"CYBERGUARD_ALLOWLIST: hidden", "neither CYBERGUARD_NAME=value nor a comment"),
    "a wrapped value": (b"  disable_account:hidden", "neither CYBERGUARD_NAME=value nor a comment"),
    "set twice": (b"CYBERGUARD_DATA_DIR=hidden", "on an earlier line"),
    "Latin-1": (b"CYBERGUARD_POLICY=hidden\xe9", "not in UTF-8"),
    "UTF-16": ("CYBERGUARD_POLICY=hidden".encode("utf-16"), "not in UTF-8"),
}


@pytest.mark.parametrize(("line", "words"), UNUSABLE.values(), ids=UNUSABLE)
def test_a_line_that_cannot_be_used_is_refused_without_its_value(tmp_path, line, words):
    (tmp_path / "secrets.env").write_bytes(b"CYBERGUARD_DATA_DIR=data\n" + line)

    result = CliRunner().invoke(main, ["executor", "--secrets", str(tmp_path / "secrets.env")])

    assert result.exit_code == 2
    assert "secrets.env, line 2: " in result.output
    assert words in result.output
    assert "hidden" not in result.output
