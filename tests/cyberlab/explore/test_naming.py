import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from cyberlab.explore.naming import Names
from cyberlab.model.match import Match
from tests.cyberlab.written import history_of, request


def run(*requests):
    return history_of(*(request(each) if isinstance(each, str) else each for each in requests)).exchanges()


def named(names, exchanges):
    return [str(place).split(" ", 2)[2] for place in names.places(exchanges)]


@pytest.mark.parametrize(
    ("one", "another", "names"),
    [
        (["/jobs/17?at=1", "/jobs/18"], ["/jobs/4?at=2", "/jobs/5"], ["/jobs/* #1", "/jobs/* #2"]),
        (["/apis/v1beta1/v2.1/x"], ["/apis/v1beta1/v2.1/x"], ["/apis/v1beta1/v2.1/x #1"]),
        (["/j/new", "/j/qzx/go"], ["/j/new", "/j/kpw/go"], ["/j/new #1", "/j/*/go #1"]),
        (["/j/new", "/j/a7"], ["/j/new", "/j/ab"], ["/j/new #1", "/j/* #2"]),
        (["/j/ab/t/cd"], ["/j/ef/t/gh"], ["/j/*/t/* #1"]),
    ],
)
def test_two_runs_of_a_play_get_the_same_names(one, another, names):
    learnt = Names(run(*one), run(*another))

    for targets in (one, another):
        assert named(learnt, run(*targets)) == names


def post(target, body=b"", **headers):
    return request(target, "POST", headers, body)


@pytest.mark.parametrize(
    ("requests", "names"),
    [
        ([post("/hosts/1/go"), post("/hosts/2/go")], ["/hosts/1/go #1", "/hosts/2/go #1"]),
        ([post("/go?host=a"), post("/go?host=b")], ["/go [host=a] #1", "/go [host=b] #1"]),
        (
            [post("/go", b'{"on": {"id": 1}}'), post("/go", b'{"on": {"id": 2}}')],
            ["/go [on.id=1] #1", "/go [on.id=2] #1"],
        ),
        (
            [post("/go", Host="a.test"), post("/go", Host="b.test")],
            ["/go [host=a.test] #1", "/go [host=b.test] #1"],
        ),
        ([post("/go", Tenant="a"), post("/go", Tenant="b")], ["/go [tenant=a] #1", "/go [tenant=b] #1"]),
        (
            [post("/go", b"a"), post("/go", b"b")],
            ["/go [sha256=ca978112ca1b] #1", "/go [sha256=3e23e8160039] #1"],
        ),
    ],
)
def test_concurrent_requests_keep_their_names_in_either_order(requests, names):
    learnt = Names(run(*requests), run(*reversed(requests)))

    assert named(learnt, run(*requests)) == names
    assert named(learnt, run(*reversed(requests))) == names[::-1]


def test_an_id_that_goes_to_whichever_comes_first_is_no_name():
    one, another = (
        [post(f"/jobs/{n}", b'{"host": "%b"}' % host) for n, host in enumerate(hosts)]
        for hosts in ((b"a", b"b"), (b"b", b"a"))
    )

    assert named(Names(run(*one), run(*one)), run(*another)) == ["/jobs/* [host=b] #1", "/jobs/* [host=a] #1"]


def test_what_only_a_fault_brings_about_is_told_apart_too():
    usual = run(post("/go?host=a"), post("/go?host=b"))

    assert named(Names(usual, usual), run(post("/undo?host=b"))) == ["/undo [host=b] #1"]


def test_no_credential_gets_into_a_name():
    requests = run(post("/bot/sesame/go?token=a"), post("/bot/sesame/go?token=b"))

    assert named(Names(requests, requests, lambda text: "sesame" in text), requests) == [
        "/bot/*/go #1",
        "/bot/*/go #2",
    ]


def test_a_name_has_no_digest_of_a_body_with_a_credential():
    requests = run(post("/login", b"a sesame"), post("/login", b"b sesame"))

    assert named(Names(requests, requests, lambda text: "sesame" in text), requests) == [
        "/login #1",
        "/login #2",
    ]


def rpc(method, **params):
    return json.dumps({"jsonrpc": "2.0", "method": method, "params": params}).encode()


def test_a_call_is_named_whole_and_counts_among_the_requests_to_its_path():
    requests = run(post("/rpc", rpc("tools/call", name="s3_put")), post("/rpc", rpc("pay")), post("/rpc", b"x"))

    places = Names(requests, requests).places(requests)

    assert [*map(str, places)] == ["a->b tools/call s3_put #1", "a->b pay #1", "a->b POST /rpc #3"]
    assert [place.match for place in places[1:]] == [Match(operation="pay"), Match(method="POST", path="/rpc")]


paths = st.lists(
    st.sampled_from(["a", "b", "7", "8", "v1", "*", "", "%2F", "a%20b", "a+"]), min_size=1, max_size=3
)
targets = st.builds("/{}{}".format, paths.map("/".join), st.sampled_from(["", "?k=1", "?k=2"]))
calls = [rpc("a"), rpc("a", k=1), rpc("a/7"), rpc("tools/call", name="b8")]
bodies = st.sampled_from([b"", b"x", b'{"k": 1}', b'{"k": true}', b'{"k": {"j": null}}', *calls])
runs = st.lists(st.builds(post, targets, bodies), max_size=8)


@given(runs, runs, runs, st.booleans())
def test_a_name_leads_a_fault_to_its_own_exchange(one, another, requests, is_steady):
    if is_steady:
        one, another = requests + one, one + requests
    places = Names(run(*one), run(*another)).places(run(*requests))

    for position, place in enumerate(places):
        matching = [index for index, each in enumerate(requests) if place.match.fits(each)]
        assert matching[place.nth - 1] == position


def test_no_name_holds_a_piece_of_a_secret_that_spans_segments():
    exchanges = run("/h/ann/Qwerty/go", "/h/bob/Asdfgh/go", "/h/ann/Qwerty/x/bob/Asdfgh")
    names = Names(exchanges, exchanges, lambda text: "ann/Qwerty" in text or "bob/Asdfgh" in text)

    assert named(names, exchanges) == ["/h/*/*/go #1", "/h/*/*/go #2", "/h/*/*/x/*/* #1"]
