import gzip
import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from cyberlab.model.faults import Fault
from cyberlab.model.match import Match
from cyberlab.model.messages import Unread
from cyberlab.model.queries import LinkQueries
from cyberlab.protocols.base import Reply
from cyberlab.protocols.http import composing
from cyberlab.protocols.http.codec import whole_request
from cyberlab.proxy.scheduler import Scheduler
from tests.cyberlab.written import history_of

FORM = {"Content-Type": "application/x-www-form-urlencoded; charset=utf-8"}


def post(body, headers=None, path="/api"):
    raw = body if isinstance(body, bytes) else json.dumps(body).encode()
    return whole_request(composing.request("POST", path, 80, headers or {}, raw))


def get(query):
    return whole_request(composing.request("GET", f"/api?{query}", 80))


def rpc(method, params=()):
    return {"jsonrpc": "2.0", "id": 1, "method": method, "params": params}


def graphql(document, **more):
    return post({"query": document, **more})


TWO = "query Read {a} mutation Write {b}"
PERSISTED = {"operationName": "Pay", "extensions": {"persistedQuery": {"version": 1}}}

CALLS = [
    (post({}, {"X-Amz-Target": "AmazonSQS.SendMessage"}), "SendMessage", True),
    (post({}, {"X-Amz-Target": "DynamoDB_20120810.BatchGetItem"}), "BatchGetItem", False),
    (post({}, {"X-Amz-Target": "AmazonSQS.ReceiveMessage"}), "ReceiveMessage", True),
    (post(b"Action=Publish&Version=2010-03-31", FORM), "Publish", True),
    (post(b"Action=ListTopics&Version=2010-03-31", FORM), "ListTopics", False),
    (get("Action=RunInstances&Version=2016-11-15"), "RunInstances", True),
    (post(rpc("transfer")), "transfer", True),
    (post(rpc("transfer", [float("nan")])), "transfer", True),
    (post(rpc("transfer", ["x" * 100_000])), "transfer", True),
    (post(gzip.compress(json.dumps(rpc("transfer")).encode()), {"Content-Encoding": "gzip"}), "transfer", True),
    (post({"method": "sendtoaddress", "params": [], "id": 1}), "sendtoaddress", True),
    (post([rpc("debit"), rpc("credit"), rpc("debit")]), "credit,debit", True),
    (post(rpc("tools/call", {"name": "send_email"})), "tools/call send_email", True),
    (graphql("mutation Pay($a: In = {b: 1}) @live { pay(a: $a) { id } }"), "Pay", True),
    (graphql('mutation { first: pay(note: "} query {") { id } }'), "pay", True),
    (graphql('# mutation M {a}\n{ orders(note: """ " mutation """) { id } }'), "orders", False),
    (graphql("fragment F on Order { id } query Orders { orders { ...F } }"), "Orders", False),
    (graphql("query Orders { ... on Query { orders } }"), "Orders", False),
    (graphql(TWO, operationName="Read"), "Read", False),
    (graphql(TWO, operationName="Write"), "Write", True),
    (post([{"query": "query A {a}"}, {"query": "mutation B {b}"}]), "A,B", True),
    (post([{"query": "query A {a}"}, {"query": "?"}]), "A", True),
    (post(b"mutation Pay {pay}", {"Content-Type": "application/graphql"}), "Pay", True),
    (post(PERSISTED), "Pay", True),
    (get("query=query+Orders+%7Borders%7D"), "Orders", False),
]


@pytest.mark.parametrize(("request_", "name", "writes"), CALLS, ids=[name for _, name, _ in CALLS])
def test_a_call_gives_its_request_a_name(request_, name, writes):
    assert (request_.message.operation, request_.writes) == (name, writes)
    assert Match(operation=name).fits(request_.message)
    assert Match(method=request_.message.fields["method"], path="/api").fits(request_.message)


@pytest.mark.parametrize(
    "request_",
    [
        post({"method": "card", "amount": 5}),
        post(rpc("a*")),
        post(rpc("a\nb")),
        post(rpc(7)),
        post([rpc(f"method_{number}") for number in range(100)]),
        post(b"Action=GetMoney", FORM),
        post(b'{"method": ' + b"[" * 100_000),
        graphql("DELETE FROM orders"),
        graphql('{"match_all": {}}'),
        graphql('{job="api"}'),
        graphql("{a}", delete=True),
        graphql("query Read {a} mutation Write {"),
        graphql(TWO),
        post({"operationName": "reboot"}),
    ],
)
def test_what_only_resembles_a_call_is_a_write_to_its_path(request_):
    assert (request_.message.operation, request_.writes) == ("POST /api", True)


@given(st.lists(st.sampled_from([*'{}()"\\#\n:$@ a', '"""', "...", "query ", "fragment "])).map("".join))
def test_no_text_after_a_mutation_makes_it_a_read(rest):
    assert graphql("mutation Pay {pay} " + rest, operationName="Pay").writes


def test_nothing_is_said_of_a_call_whose_body_was_not_read():
    unread = post(b"?", {"Content-Type": "application/json", "Content-Encoding": "br"}).message
    queries = LinkQueries(history_of(unread), "a->b")

    with pytest.raises(Unread, match="encoded as `br`"):
        Match(operation="transfer").fits(unread)
    with pytest.raises(Unread, match="encoded as `br`"):
        queries.select({"operation": "transfer"})
    assert not Match(operation="transfer", path="/other").fits(unread)
    assert len(queries.select({"operation": "POST /api"})) == 1


def test_a_replay_prefers_the_same_call_and_then_the_same_path():
    scheduler, fault = Scheduler(), Fault("a->b", "replay_response")
    for request in (post(rpc("debit")), post(rpc("credit")), post({}, path="/other")):
        scheduler.remember("a->b", Reply(request, request.message.operation.encode()))

    replayed = [scheduler.earlier_reply(fault, post(rpc(each)).message).raw for each in ("debit", "close")]

    assert replayed == [b"debit", b"credit"]
