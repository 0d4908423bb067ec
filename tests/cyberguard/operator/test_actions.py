import json
import shutil

import pytest

from tests.cyberguard.operator.terminal import operate, settings_for
from tests.cyberguard.services import SECRET
from tests.held import held
from tests.support import ROOT

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def lab(tmp_path_factory):
    with held(tmp_path_factory.mktemp("operator"), "identity") as lab:
        yield lab


def actions(lab, *arguments, answer=None):
    return operate(*arguments, "--secrets", lab.operator_file, answers={"[y/N]": answer} if answer else {})


def left_unknown(folder, fault, *then):
    """A lab whose only action met this fault."""
    tasks = ROOT / "playbooks/tasks"
    steps = [
        {"import_tasks": str(tasks / "approved-disable.yaml")},
        {"fault": {"link": "executor->identity", "match": {"method": "POST"}, "do": fault}},
        {"import_tasks": str(tasks / "ask.yaml"), "vars": {"to": "execute", "gives": "execution_unknown"}},
    ]
    (folder / "unknown.yaml").write_text(json.dumps([{"lab": "identity", "tasks": [*steps, *then]}]))
    return held(folder, folder / "unknown.yaml")


def the_unknown_action(lab):
    (action,) = json.loads(actions(lab, "list", "--status", "execution_unknown", "--json")[1])
    return action["action_id"]


def test_an_action_is_read_approved_executed_and_undone(lab):
    proposed = lab.propose("INC-1", "hidden\x1b[2K\n  target  other")
    action = proposed["action_id"]
    assert action in actions(lab, "list")[1]
    assert actions(lab, "approve", action)[0] == 2
    assert actions(lab, "approve", action, "--sha256", "0" * 64)[0] == 1

    code, shown = actions(lab, "approve", action, answer="n")
    assert code == 1
    assert proposed["proposal_sha256"] in shown
    assert shown.endswith("n\r\n")  # unlike a secret, an answer is echoed
    assert "| hidden\\x1b[2K\n    |   target  other" in shown
    assert json.loads(actions(lab, "show", action, "--json")[1])["status"] == "pending_approval"

    assert actions(lab, "approve", action, answer="y")[0] == 0
    assert actions(lab, "execute", action) == (0, f"{action} is executed\n")
    assert "too late" in actions(lab, "cancel", action, "--attempt", "1")[1]
    assert "stale_attempt" in actions(lab, "resolve", action, "--attempt", "2", "--finding", "none")[1]
    assert "is rolled_back" in actions(lab, "rollback", action, answer="y")[1]


def test_a_denial_is_final(lab):
    action = lab.propose("INC-2", "why")["action_id"]
    assert actions(lab, "deny", action, "--yes")[0] == 0
    assert "not_approved" in actions(lab, "execute", action)[1]


def test_a_missing_secret_is_asked_for_and_not_echoed(lab):
    proposed, secret = lab.propose("INC-3", "why"), lab.settings["APPROVAL_SECRET"]
    command = ["approve", proposed["action_id"], "--sha256", proposed["proposal_sha256"]]
    known = {name: lab.settings[name] for name in ("EXECUTOR_URL", "EXECUTOR_TOKEN")}

    code, out = operate(*command, **known)
    assert code == 2
    assert "CYBERGUARD_APPROVAL_SECRET is not set" in out
    assert operate(*command, answers={"APPROVAL_SECRET:": "x" * 32}, **known)[0] == 1
    code, out = operate(*command, answers={"APPROVAL_SECRET:": secret}, **known)
    assert code == 0
    assert secret not in out


def test_reconcile_finds_a_write_whose_reply_was_lost(tmp_path):
    with left_unknown(tmp_path, "drop_response") as lab:
        action = the_unknown_action(lab)
        assert actions(lab, "reconcile", action) == (0, f"{action} is executed\n")


def test_reading_does_not_settle_a_lost_request_and_cancel_does(tmp_path):
    with left_unknown(tmp_path, "drop_request") as lab:
        action = the_unknown_action(lab)
        code, out = actions(lab, "reconcile", action)
        assert (code, "may still apply" in out) == (3, True)
        code, out = actions(lab, "cancel", action, answer="y")
        assert (code, f"{action} is cancelled" in out) == (0, True)


def test_resolve_abandons_what_cannot_be_cancelled(tmp_path):
    with left_unknown(tmp_path, "drop_request", {"service": {"name": "identity", "state": "killed"}}) as lab:
        action = the_unknown_action(lab)
        assert actions(lab, "cancel", action, "--attempt", "1")[0] == 3
        code, out = actions(lab, "resolve", action, "--finding", "The service is gone", answer="y")
        assert (code, f"{action} is abandoned" in out, "may still apply" in out) == (0, True, True)


def test_reset_witness_accepts_a_restored_ledger(services):
    def audit():
        return services.call("gateway", "GET", "/incidents/INC-1").json()["audit"]["status"]

    services.start("executor", "gateway", EXECUTION_MODE="simulation")
    reset = ["reset-witness", "--reason", "Restored from a backup"]
    settings = settings_for(services.url["executor"]) | {
        "GATEWAY_URL": services.url["gateway"],
        "API_TOKEN": SECRET["API_TOKEN"],
    }
    services.approved()
    shutil.copytree(services.folder / "executor", services.folder / "backup")
    services.executed(idempotency_key="later")
    assert audit() == "valid"
    services.stop("executor")
    shutil.rmtree(services.folder / "executor")
    (services.folder / "backup").rename(services.folder / "executor")
    services.start("executor", EXECUTION_MODE="simulation")

    assert operate(*reset, "--head", "0" * 64, **settings)[0] == 1
    assert audit() == "invalid"
    code, out = operate(*reset, answers={"[y/N]": "y"}, **settings)
    assert (code, "The loss of record 6 is on the ledger" in out) == (0, True)
    assert audit() == "valid"
