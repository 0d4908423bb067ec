"""What is said of written histories: the sentence, the cause, the retry and the departure."""

import json
import time
from itertools import count

import pytest

from cyberlab.explore.causes.calls import Run
from cyberlab.explore.causes.explain import Story
from cyberlab.explore.naming import Names
from cyberlab.model import events as e
from cyberlab.model.faults import FAULTS, Traits
from cyberlab.model.history import History
from cyberlab.model.masking import Masker
from cyberlab.model.messages import Message

PAY, KEY = "POST /pay", "idempotency-key"


def message(operation, body=None, headers=None):
    data = b"" if body is None else json.dumps(body).encode()
    method, _, path = operation.partition(" ")
    if path.startswith("/"):
        return Message(operation, {"method": method, "path": path, "headers": headers or {}}, data)
    return Message(operation, {}, data)


def reply(outcome, body=None):
    fields = {"status": outcome} if isinstance(outcome, int) else {"result": outcome}
    fields |= {"error": "no"} if str(outcome).startswith("ERROR") else {}
    return Message(str(outcome), fields, message("", body).body)


class Written:
    """A history, of which each method writes a few events."""

    def __init__(self):
        self.history, self._numbers = History(), count(1)
        self.add(e.PhaseBegan(0, "tasks"))

    def add(self, *events):
        for event in events:
            self.history.append(event)
        return self

    def send(self, operation=PAY, link="shop->bank", body=None, headers=None, on=None, fault=None, traits=None):
        self.last = number = next(self._numbers)
        traits = traits or (Traits.SESSION if on else Traits.NONE)
        writes = not operation.startswith(("GET", "SELECT", "BEGIN"))
        self.add(
            e.Sent(0, number, link, on or -number, message(operation, body, headers), writes, traits=traits)
        )
        return self.add(e.FaultEvent(0, f"f{number}", fault, link, "fired", number)) if fault else self

    def answer(self, outcome=200, body=None, of=None, delivery=1):
        number = of or self.last
        return self.add(e.Delivered(0, number), e.Answered(0, number, delivery, reply(outcome, body)))

    def got(self, what=1):
        return self.add(e.Returned(0, self.last, what))

    def call(self, *what, outcome=200, says=None, **more):
        return self.send(*what, **more).answer(outcome, says).got()

    def lost(self, *what, outcome=200, **more):
        return self.send(*what, fault="drop_response", **more).answer(outcome).got(None)

    def kill(self, name, lost=None):
        self.add(e.ServiceEvent(0, name, "killed"))
        return self if lost is None else self.add(e.PowerLost(0, name, lost))

    def state(self, state):
        return self.add(e.FaultEvent(0, f"f{self.last}", "", "", state, self.last))

    def task(self, line):
        return self.add(
            e.TaskBegan(0, line, "", "http", f"p:{line}", False), e.TaskEnded(0, line, "done", False)
        )


def explain(failed, *usual, secrets=None):
    names = Names((), (), Masker(secrets or {}).changes)
    run, *others = (Run(each.history, Masker(secrets or {}), names) for each in (failed, *usual))
    return Story(run, others).explanation()


def met(fault, **more):
    return Written().send(fault=fault, **more)


ACCEPTED, UNSENT = "bank accepted shop's `POST /pay`", "shop did not send it again"
NEVER = "shop's `POST /pay` never reached bank"
CUT = Message("200", {"status": 200}, complete=False)
DISK = {"operation": "rename a to b", "link": "bank->disk"}
TOLD = [
    (met("drop_request").got(None), f"{NEVER}; {UNSENT}"),
    (met("drop_response").answer().got(None), f"{ACCEPTED}, but the reply was lost"),
    (
        met("drop_response").answer(409).got(None),
        f"bank answered shop's `POST /pay` with `409`, but the reply was lost; {UNSENT}",
    ),
    (met("refuse", operation="connect").got(None), "shop's connection to bank was refused"),
    (met("timeout").answer().state("ended").got(None), f"{ACCEPTED}, but shop gave up waiting for the reply"),
    (met("timeout").answer().state("expired").got(), f"{ACCEPTED}, but the reply was held up"),
    (met("cut_response").answer().got(CUT), f"{ACCEPTED}, but the reply was cut off"),
    (
        met("late").got(None).call().answer(of=1),
        "shop lost its connection while sending `POST /pay`, which reached bank late; "
        "meanwhile shop sent it again, and bank accepted both",
    ),
    (
        met("duplicate").answer().answer(409, delivery=2).got(),
        "shop's `POST /pay` reached bank twice, and bank answered `200` and then `409`",
    ),
    (met("duplicate").answer().state("ineffective").got(), ACCEPTED),
    (met("respond").got(reply(503)), f"{NEVER}, and shop got `503`; {UNSENT}"),
    (met("respond_after").answer().got(reply(500)), f"{ACCEPTED}, but shop got `500` instead"),
    (met("replay_response").got(reply(200)), f"{NEVER}, and shop got an earlier reply, `200`"),
    (
        met("reorder").call("POST /close", "admin->bank").answer(of=1),
        "shop's `POST /pay` reached bank only after bank had answered admin's `POST /close`",
    ),
    (met("delay").answer().got(), "shop's `POST /pay` was held up on its way to bank"),
    (met("hold").answer().got(), "shop's `POST /pay` was held up on its way to bank"),
    (
        met("kill_caller_before").kill("shop").got(None),
        f"shop was killed before its `POST /pay` reached bank; {UNSENT}",
    ),
    (
        met("kill_caller_after").answer().kill("shop").got(None),
        f"{ACCEPTED}, but shop was killed before the reply arrived",
    ),
    (
        met("kill_callee_before").kill("bank").got(None),
        f"bank was killed before shop's `POST /pay` reached it; {UNSENT}",
    ),
    (
        met("kill_callee_after").answer().kill("bank@2").got(None),
        f"{ACCEPTED}, but bank@2 was killed before the reply arrived",
    ),
    (met("kill_callee_after").answer().state("ineffective").got(None), f"{ACCEPTED}, but the reply was lost"),
    (met("crash", **DISK).kill("bank"), "bank was killed just before `rename a to b`"),
    (met("power_loss", **DISK).kill("bank", []), "bank lost power just before `rename a to b`"),
    (
        met("power_loss").answer().kill("bank", ["a is gone"]).got(),
        f"{ACCEPTED}, and then bank lost power and what it had not synced",
    ),
    (
        met("drop_response", operation="BRPOP jobs", traits=Traits.PUSHED).answer("OK").got(None),
        "bank handed `BRPOP jobs` to shop, but it never arrived",
    ),
    (
        met("drop_request").got(None).add(e.ServiceEvent(0, "shop", "exited", 1)),
        f"{NEVER}; {UNSENT}; shop exited with 1",
    ),
    (met("drop_request").got(None).call(link="shop->spare"), NEVER),
    (
        met("drop_request").got(None).lost().call(),
        f"{NEVER}; shop sent it again; {ACCEPTED}, but the reply was lost; "
        "shop sent it again, and bank accepted both",
    ),
]


@pytest.mark.parametrize(
    ("written", "sentence"), TOLD, ids=[each[0].history.exchange(1).fault for each in TOLD]
)
def test_a_fault_is_told_by_what_it_did(written, sentence):
    assert explain(written).sentence == f"{sentence}."


def test_every_fault_has_a_case():
    assert {written.history.exchange(1).fault for written, _ in TOLD} == set(FAULTS)


def test_a_run_to_which_nothing_happened_has_no_explanation():
    assert explain(Written().call("GET /a").call("GET /a").call().call()) is None


@pytest.mark.parametrize(
    ("again", "said", "changed"),
    [
        ({}, "shop sent it again with the same Idempotency-Key,", []),
        ({"headers": {KEY: "b"}}, "again with a different Idempotency-Key,", ["Idempotency-Key: a → b"]),
        ({"headers": {}}, "again with a different Idempotency-Key,", ["Idempotency-Key: a → (none)"]),
        ({"body": {"to": "bob"}}, "shop sent another `POST /pay` with", ['json.to: "ann" → "bob"']),
    ],
)
def test_only_a_request_that_asks_for_the_same_is_sent_again(again, said, changed):
    first = {"headers": {KEY: "a"}, "body": {"to": "ann"}}

    told = explain(Written().lost(**first).call(**first | again))

    assert said in told.sentence
    assert [str(each) for each in told.retry.changes] == changed


def test_a_header_that_changes_with_every_attempt_is_listed_but_not_blamed():
    told = explain(Written().lost(headers={"grpc-timeout": "999m"}).call(headers={"grpc-timeout": "1S"}))

    assert "shop sent it again, and" in told.sentence
    assert [str(each) for each in told.retry.changes] == ["Grpc-Timeout: 999m → 1S"]


def test_the_retry_is_the_request_that_is_most_alike():
    told = explain(Written().lost(body={"to": "ann"}).call(body={"to": "bob"}).call(body={"to": "ann"}))

    assert (told.retry.first, told.retry.again) == (1, 3)


def test_no_credential_or_hidden_request_is_told():
    secret = "s3cret-" + "x" * 200
    one, other = ({"headers": {"authorization": f"Bearer {n}"}, "body": {"pin": secret + n}} for n in "ab")
    told = explain(Written().lost(**one).call(**other), secrets={"pin": secret})
    hidden = explain(Written().lost("POST /4711").call("POST /4711").add(e.Hidden(0, 1), e.Hidden(0, 2)))

    assert [str(each) for each in told.retry.changes] == [
        'json.pin: "[secret:pin]a" → "[secret:pin]b"',
        "Authorization: Bearer [credential:1] → Bearer [credential:2]",
    ]
    assert ("4711" in repr(hidden), "again" in hidden.sentence, hidden.retry) == (False, False, None)


def test_no_piece_of_a_secret_in_a_path_or_an_error_is_told():
    path, secrets = "POST /hooks/wJalrXUtn/K7MDENG/bPxRfiCY/send", {"hook": "wJalrXUtn/K7MDENG/bPxRfiCY"}
    repeated = explain(Written().lost(path).call(path), secrets=secrets)
    refused = explain(Written().lost(outcome=f"ERROR {secrets['hook']}"), secrets=secrets)

    assert repeated.cause == "shop repeats `POST /hooks/*/*/*/send` to bank"
    assert "with `ERROR [secret:hook]`" in refused.sentence


def test_requests_that_differ_under_a_long_path_are_not_the_same():
    one, other = ({"spec" * 30: {"to": name, "sum": 1}} for name in ("ann", "bob"))

    assert "shop sent another" in explain(Written().lost(body=one).call(body=other)).sentence


def test_an_answer_on_tcp_is_not_said_to_accept():
    told = explain(Written().lost("turn", outcome="answer").call("turn", outcome="answer"))

    assert told.sentence == (
        "bank answered shop's `turn`, but the reply was lost; shop sent it again, and bank answered both."
    )


def test_a_write_during_the_invariants_is_not_said_to_be_unsent():
    failed = Written().lost("GET /due").add(e.PhaseBegan(0, "invariants")).call()

    told = explain(failed, Written().call("GET /due").call())

    assert told.sentence.endswith("shop sent `POST /pay` to bank only after the invariants had begun.")


def order(written, on, inserted="INSERT 0 1"):
    written.call("BEGIN", "shop->db", on=on, outcome="BEGIN")
    return written.call("INSERT orders", "shop->db", on=on, outcome=inserted)


def commit(written, on):
    return written.call("COMMIT", "shop->db", on=on, outcome="COMMIT")


def shop():
    return commit(order(Written(), 1), 1).call("LPUSH jobs", "shop->queue", on=2, outcome="OK").call()


def test_two_bugs_that_break_one_invariant_have_two_causes():
    unqueued = order(Written(), 1).lost("COMMIT", "shop->db", on=1, outcome="COMMIT")
    unqueued = explain(commit(order(unqueued, 3, "INSERT 0 0"), 3), shop(), shop())
    unpaid = commit(order(Written(), 1), 1).call("LPUSH jobs", "shop->queue", on=2, outcome="OK")
    unpaid = explain(unpaid.send(fault="drop_request").got(None), shop(), shop())

    assert unqueued.sentence == (
        "db accepted shop's `COMMIT` of `INSERT orders`, but the reply was lost; shop sent `INSERT orders` "
        "again, and db answered that with `INSERT 0 0`; shop never sent `LPUSH jobs` to queue."
    )
    assert (unqueued.departure.exchange, unqueued.departure.at_reply) == (3, True)
    assert unqueued.cause == "shop's `LPUSH jobs` to queue goes missing"
    assert unpaid.cause == "shop's `POST /pay` to bank goes missing"


def test_a_write_that_was_never_committed_is_not_repeated_by_its_retry():
    failed = order(Written(), 3).send("COMMIT", "shop->db", on=3, fault="drop_request").got(None)

    told = explain(commit(order(failed, 1), 1), commit(order(Written(), 1), 1))

    assert ("both" in told.sentence, told.cause) == (False, "shop's `INSERT orders` does not reach db")


def test_a_write_that_got_no_answer_is_not_said_to_be_missing():
    failed = met("kill_callee_after").add(e.Delivered(0, 1)).kill("bank").got(None)

    assert explain(failed, Written().call()).cause == "bank dies during shop's `POST /pay`"


def test_many_faults_have_one_cause_unless_the_key_tells_them_apart():
    def cause(failed, key):
        return explain(failed.call(headers={KEY: key}), Written().call(headers={KEY: "a"})).cause

    first = {"headers": {KEY: "a"}}
    faulted = [
        Written().lost(**first),
        met("respond_after", **first).answer().got(reply(503)),
        met("kill_caller_after", **first).answer().kill("shop").got(None),
        Written().call(**first).send("basic.ack", "shop->queue", fault="drop_request", traits=Traits.ONE_WAY),
    ]

    assert {cause(each, "b") for each in faulted} == {
        "shop repeats `POST /pay` to bank with a different Idempotency-Key"
    }
    assert cause(Written().lost(**first), "a").endswith("with the same Idempotency-Key")


def test_a_request_that_is_made_twice_without_faults_is_no_repeat():
    assert "repeats" not in explain(Written().lost().call(), Written().call().call()).cause


def test_no_service_is_blamed_for_what_the_playbook_never_asked():
    def usual():
        return Written().task(1).call().task(2).call("POST /mail", "shop->post")

    told = explain(Written().task(1).lost(), usual(), usual())

    assert (told.cause, told.departure) == ("shop does not get bank's reply to `POST /pay`", None)


def test_only_a_copy_or_a_replay_needs_something_between_the_services():
    needs = {written.history.exchange(1).fault for written, _ in TOLD if explain(written).needs}

    assert needs == {"duplicate", "replay_response"}


def test_a_reply_departs_only_in_what_the_runs_without_faults_agree_on():
    def run(written, name, state):
        return written.call("GET /order", "client->shop", says={"by": name, "at": 1799086854, "state": state})

    failed = (
        Written().lost().call("GET /order", "client->shop", says={"by": "c", "at": 1799086860, "state": "new"})
    )
    told = explain(failed, run(Written().call(), "a", "paid"), run(Written().call(), "b", "paid"))

    assert told.departure.text == (
        'shop answered `GET /order` with `state: "new"`. Without faults it answered `state: "paid"`.'
    )


def test_a_lost_update_is_told_without_its_reorders():
    failed = Written()
    for on in (1, 2):
        failed.call("SELECT wallet", "api->db", on=on, outcome="SELECT 1", says=[["0"]], fault="reorder")
    for on in (1, 2):
        failed.call("UPDATE wallet", "api->db", on=on, outcome="UPDATE 1", fault="reorder")

    assert explain(failed).sentence == (
        'two connections from api sent `SELECT wallet` to db and got the same answer, `[["0"]]`; '
        "after that, db accepted `UPDATE wallet` twice."
    )


def test_a_long_run_with_many_faults_gives_a_short_sentence_quickly():
    failed, usual = Written(), Written()
    for number in range(3000):
        failed.lost(body={"n": number})
        usual.call(body={"n": number})
    started = time.process_time()

    told = explain(failed, usual)

    assert time.process_time() - started < 5
    assert len(told.sentence) < 1000
    assert "2,996 more of the faults fired" in told.sentence
