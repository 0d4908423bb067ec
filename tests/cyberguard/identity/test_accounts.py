from datetime import UTC, datetime

import pytest
from msgspec.structs import replace

from cyberguard.errors import Conflict
from cyberguard.identity.accounts import Accounts
from cyberguard.protocol import CONTROL_ACCOUNT, TARGET_ACCOUNT, AccountChange

NOW = datetime(2030, 1, 1, tzinfo=UTC)
NAMES = [TARGET_ACCOUNT, CONTROL_ACCOUNT]


@pytest.fixture
def accounts(tmp_path):
    return Accounts(tmp_path / "identity.db", NAMES)


@pytest.fixture
def disable(accounts):
    return AccountChange("disable", TARGET_ACCOUNT, accounts.environment_id, "act-1", "run-1")


def test_the_environment_lives_as_long_as_the_database(accounts, tmp_path):
    assert Accounts(tmp_path / "identity.db", NAMES).environment_id == accounts.environment_id
    assert Accounts(tmp_path / "other.db", NAMES).environment_id != accounts.environment_id


REFUSED = {
    "another environment": ({"operation": "restore", "environment_id": "env-2"}, "another environment"),
    "the control": ({"account": CONTROL_ACCOUNT}, "control account"),
    "nobody": ({"account": "nobody"}, "no such account"),
    "disabling twice": ({"action_id": "act-2"}, "already disabled"),
    "restoring by another action": ({"operation": "restore", "action_id": "act-2"}, "another action or run"),
    "restoring by another run": ({"operation": "restore", "run_id": "run-2"}, "another action or run"),
}


@pytest.mark.parametrize(("changes", "words"), REFUSED.values(), ids=REFUSED)
def test_a_refusal_has_its_reason_and_changes_nothing(accounts, disable, changes, words):
    accounts.change("op-1", disable, NOW)

    receipt = accounts.change("op-2", replace(disable, **changes), NOW)

    assert receipt.outcome == "refused"
    assert words in receipt.reason
    assert [accounts.account(name).disabled for name in NAMES] == [True, False]


def test_a_refusal_is_final_even_when_its_cause_has_gone(accounts, disable):
    restore = replace(disable, operation="restore")
    refusal = accounts.change("early-restore", restore, NOW)
    accounts.change("op-1", disable, NOW)

    assert accounts.change("early-restore", restore, NOW) == refusal
    assert accounts.account(TARGET_ACCOUNT).disabled


def test_an_operation_id_takes_one_content(accounts, disable):
    accounts.change("op-1", disable, NOW)

    with pytest.raises(Conflict, match="other content"):
        accounts.change("op-1", replace(disable, operation="restore"), NOW)


def test_a_fence_for_another_environment_fences_nothing(accounts, disable):
    with pytest.raises(Conflict, match="another environment"):
        accounts.fence("op-1", "env-2", NOW)

    assert accounts.change("op-1", disable, NOW).outcome == "applied"
