import json
import re
import shutil
import sqlite3
from contextlib import closing
from itertools import pairwise

import pytest

from tests.cyberguard.operator.terminal import operate, settings_for, settings_with_gateway
from tests.cyberguard.services import PROPOSAL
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


def next_command(out):
    """The verb and ID of the command that the output ends with."""
    return re.search(r"^Next: cyberguard actions (\S+) (\S+).*\n\Z", out, re.MULTILINE).groups()


def assert_executed(result, action):
    code, out = result
    assert (code, out.splitlines()[0], next_command(out)) == (0, f"{action} is executed", ("verify", action))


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
    assert_executed(actions(lab, "execute", action), action)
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
        assert_executed(actions(lab, "reconcile", action), action)


def test_reading_does_not_settle_a_lost_request_and_cancel_does(tmp_path):
    with left_unknown(tmp_path, "drop_request") as lab:
        action = the_unknown_action(lab)
        code, out = actions(lab, "reconcile", action)
        assert (code, "may still apply" in out) == (3, True)
        assert next_command(out) == ("cancel", action)
        code, out = actions(lab, "cancel", action, answer="y")
        assert (code, f"{action} is cancelled" in out) == (0, True)


def test_resolve_abandons_what_cannot_be_cancelled(tmp_path):
    with left_unknown(tmp_path, "drop_request", {"service": {"name": "identity", "state": "killed"}}) as lab:
        action = the_unknown_action(lab)
        code, out = actions(lab, "cancel", action, "--attempt", "1")
        assert (code, next_command(out)) == (3, ("resolve", action))
        code, out = actions(lab, "resolve", action, "--finding", "The service is gone", answer="y")
        assert (code, f"{action} is abandoned" in out, "may still apply" in out) == (0, True, True)


def test_reset_witness_accepts_a_restored_ledger(services):
    def audit():
        return services.call("gateway", "GET", "/incidents/INC-1").json()["audit"]["status"]

    services.start("executor", "gateway", EXECUTION_MODE="simulation")
    reset = ["reset-witness", "--reason", "Restored from a backup"]
    settings = settings_with_gateway(services)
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
    assert (code, "The loss of record 6 is recorded" in out) == (0, True)
    assert audit() == "valid"


def test_verify_gives_each_verdict_its_exit_code_and_list_and_show_give_the_newest(services):
    action = services.start("identity", "executor", "gateway").executed()["action_id"]
    settings = settings_with_gateway(services)

    def verdicts():
        shown, (listed,) = (
            json.loads(operate(*c, "--json", **settings)[1]) for c in (["show", action], ["list"])
        )
        row = operate("list", **settings)[1].splitlines()[1].split()
        return {shown["verification"]["status"], listed["verification_status"], row[2]}

    assert verdicts() == {"pending"}
    code, out = operate("verify", action, **settings)
    assert (code, "target is locked out" in out, "Next:" in out, verdicts()) == (0, True, False, {"verified"})

    with closing(sqlite3.connect(services.folder / "identity/identity.db")) as db, db:
        db.execute("UPDATE accounts SET disabled = 0")
    code, out = operate("verify", action, **settings)
    assert (code, "the target has access" in out, verdicts()) == (1, True, {"failed"})
    assert "the target has access" in operate("show", action, **settings)[1]

    services.stop("identity")
    code, out = operate("verify", action, **settings)
    assert (code, next_command(out), verdicts()) == (3, ("verify", action), {"inconclusive"})


def test_without_the_gateway_the_verification_is_unknown_and_the_rest_still_works(services):
    action = services.start("identity", "executor").executed()["action_id"]

    for settings, why in (
        (settings_for(services.url["executor"]), "CYBERGUARD_API_TOKEN is not set"),
        (settings_with_gateway(services), "no gateway listens at"),
    ):
        code, out = operate("list", **settings)
        assert (code, out.splitlines()[1].split()[2], why in out) == (0, "unknown", True)
        assert why in operate("show", action, **settings)[1]
    assert operate("verify", action, **settings)[0] == 3


def test_what_has_no_effect_is_not_verified_and_the_refusal_names_the_next_step(services):
    services.start("executor", "gateway", EXECUTION_MODE="simulation")
    settings, action = settings_with_gateway(services), services.approved()["action_id"]

    code, out = operate("verify", action, **settings)
    assert (code, "nothing to verify" in out, next_command(out)) == (1, True, ("execute", action))

    assert "only simulated" in operate("execute", action, **settings)[1]
    code, out = operate("verify", action, **settings)
    assert (code, "only simulated" in out) == (1, True)


def test_an_id_may_be_cut_short_while_it_stays_unique(services):
    services.start("executor", EXECUTION_MODE="simulation")
    settings = settings_for(services.url["executor"])
    proposals = (PROPOSAL | {"idempotency_key": str(n)} for n in range(17))  # so two share their first digit
    ids = sorted(
        services.call("executor", "POST", "/actions/propose", json=p).json()["action_id"] for p in proposals
    )
    first, second = next(pair for pair in pairwise(ids) if pair[0][4] == pair[1][4])

    code, out = operate("deny", first[:5], "--yes", **settings)
    assert (code, first in out, second in out) == (1, True, True)
    assert operate("list", "--status", "denied", **settings) == (0, "No action is denied.\n")

    assert operate("deny", first[:20], "--yes", **settings)[1].startswith(f"{first} is denied")
    assert next_command(operate("show", second[4:20].upper(), **settings)[1]) == ("approve", second)
    code, out = operate("show", "zz", **settings)
    assert (code, "no action's ID begins with act-zz" in out) == (1, True)
