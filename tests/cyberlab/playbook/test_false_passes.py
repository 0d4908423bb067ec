"""Plays that prove less than they seem to. Each has its verdict and its reason, beside valid controls."""

import json

import pytest

from tests.cyberlab.lab.plays import LINK, call, seen, write
from tests.support import Project

pytestmark = pytest.mark.slow

ALWAYS = {"assert": {"that": "true"}}
REPLY = call() | {"register": "reply"}
FAILING = {"command": ["sh", "-c", "exit 7"]}
SECOND_TIME = {"command": ["sh", "-c", "test -e once || ! touch once"]}
LARGE = {"http": {"service": "counter", "method": "POST", "json": {"pad": "{{ 'x' * 70000 }}"}}}


def checking(condition, *before):
    return {"tasks": [REPLY, *before, {"assert": {"that": condition}}]}


def none_with(filters):
    return checking(f"exchanges('{LINK}', {filters}) == []")


def fault(do, **more):
    return {"fault": {"link": LINK, "do": do, **more}}


def held(do, **more):
    """The relay gives up on nothing, so the write is still to come when the invariants begin."""
    impatient = {"http": call()["http"] | {"timeout": 0.01}}
    return {"tasks": [fault(do, id="f", **more), impatient, {"fault": {"wait": "f"}}]}


def after_a_fault(task):
    return {"faults": [fault("drop_request")["fault"]], "tasks": [call(), task], "invariants": [ALWAYS]}


def sending(**request):
    return {"http": {"service": "counter", "method": "POST", **request}}


def sent(condition, **request):
    """In the condition, `all` are the playbook's exchanges with the counter, and `one` is the first."""
    facts = {"all": "{{ exchanges('client->counter') }}", "one": "{{ exchanges('client->counter')[0] }}"}
    return {"tasks": [sending(**request), {"set_fact": facts}, {"assert": {"that": condition}}]}


def answered(reply, *tasks):
    """The first task gets this reply."""
    return {"tasks": [fault("respond", link="client->counter", status=200, **reply), *tasks]}


def without_a_lab(*tasks):
    return {"lab": {"services": {}}, "tasks": list(tasks)}


BROTLI = {"headers": {"Content-Encoding": "br"}, "body": "victim"}
DEEP = {"body": "[" * 70 + '"victim"' + "]" * 70}
TWICE = {"query": {"id": ["other", "victim,x"]}}
UNREAD = {
    "a filter": "exchanges('client->counter', request={'json': 'victim'}) == []",
    "selectattr": "all | selectattr('request.json', 'eq', 'victim') == []",
    "map": "'victim' not in all | map(attribute='request.json', default='')",
    "default": "one.request.json | default('') != 'victim'",
    "is defined": "one.request.json is not defined",
    "get": "one.request.get('json') is none",
    "to_json": "'victim' not in one | to_json",
    "string": "'victim' not in all | string",
    "omit": "(one.request | omit('headers')).json is not defined",
}

CASES = {
    **{f"Brotli by {way}": (sent(that, **BROTLI), "inconclusive", "`br`") for way, that in UNREAD.items()},
    "deep JSON": (sent(UNREAD["default"], **DEEP), "inconclusive", "nests too deeply"),
    "lax JSON": (sent(UNREAD["a filter"], body='{"a": "\t"}'), "inconclusive", "not strict"),
    "an unread reply in a registered loop": (
        answered(
            BROTLI,
            sending() | {"loop": [1], "register": "each"},
            {"assert": {"that": "each.results | selectattr('text', 'search', 'victim') == []"}},
        ),
        "inconclusive",
        "`br`",
    ),
    "an unread body can be shown, and ruled out": (
        answered(
            BROTLI,
            sending() | {"register": "reply"},
            {"debug": {"var": "reply"}, "observed": {"reply": "{{ reply }}"}},
            {"assert": {"that": "exchanges('client->counter', reply={'text': '', 'status': 500}) == []"}},
        ),
        "passed",
        "",
    ),
    "nor does it hide a failure": (
        answered(
            BROTLI,
            sending() | {"register": "reply"},
            {"debug": {"msg": "got {{ reply }}"}},
            {"assert": {"that": "reply == none", "fail_msg": "got {{ reply }}"}},
        ),
        "failed",
        "cannot be shown",
    ),
    "what was repeated can be sent on": (
        {
            "tasks": [
                sending(**TWICE),
                {"set_fact": {"one": "{{ exchanges('client->counter')[0] }}"}},
                sending(query={"id": "{{ one.query.id }}"}, json=["{{ one.query.id }}", "{{ one.request }}"]),
                sending(query="{{ one.query }}", headers="{{ one.request.headers }}"),
                {"assert": {"that": "exchanges('client->counter', query=one.query) | length == 3"}},
            ]
        },
        "passed",
        "",
    ),
    "a reply that is no JSON is no empty list": (
        answered({"body": "<p>"}, sending() | {"expect": {"that": "response.json | select == []"}}),
        "failed",
        "null where a list",
    ),
    "a cookie that is removed is not set": (
        answered(
            {"headers": {"Set-Cookie": "a=1; Max-Age=0"}}, sending() | {"expect": {"cookies": {"a": "1"}}}
        ),
        "failed",
        "got nothing",
    ),
    "what was sent is found, however it is asked for": (
        sent(
            [
                "exchanges('client->counter', query={'id': 'other'}) | length == 1",
                "exchanges('client->counter', request={'size': 0}) | length == 1",
                "all | selectattr('query.id', 'eq', 'other') | length == 1",
                "not one.query.id != 'other' and one.query.id != 'none'",
                "one.query.id == ['other', 'victim,x']",
                "'victim' in one.query.id and one.query.id is match('victim')",
                "'X-Force' in one.request.headers and one.request.headers['X-Force'] is defined",
                "one.path == '/bob\\nadmin'",
            ],
            path="/bob%0Aadmin",
            headers={"X-Force": "1"},
            **TWICE,
        ),
        "passed",
        "",
    ),
    "a path with a query": (none_with("path='/add?n=1'"), "inconclusive", "as `query`"),
    "a request has no status": (none_with("request={'status': 200}"), "inconclusive", "`status`"),
    "a filter that is null": (none_with("query=none"), "failed", "no exchange could match"),
    "a missing mapping has no items": (checking("reply.json.gto | items == []"), "failed", "no `gto`"),
    "a caller that has the direct address too": (
        none_with("method='PUT'")
        | {
            "lab": {"extends": "counting.yaml", "services": {"relay": {"args": ["{{ services.counter.url }}"]}}}
        },
        "inconclusive",
        "direct address",
    ),
    "a late request that overtakes nothing": (
        {"tasks": [fault("late", before={"link": LINK, "match": {"path": "/never"}}), call(), ALWAYS]},
        "inconclusive",
        "late",
    ),
    "or waits on a mistyped link": (
        {"tasks": [fault("late", before={"link": "relay->countr"}), call(), ALWAYS]},
        "inconclusive",
        "has no link",
    ),
    "the word error excuses no failed command": (
        without_a_lab(FAILING | {"expect": {"that": "'error' not in response.stdout"}}),
        "failed",
        "exited with 7",
    ),
    "nor does the rc of another": (
        without_a_lab(
            {"command": ["true"], "register": "first"},
            FAILING | {"expect": {"that": "first.rc == 0 and response.stdout == ''"}},
        ),
        "failed",
        "exited with 7",
    ),
    "a missing key is not something": (checking("reply.json.gto is not none"), "failed", "no `gto`"),
    "a missing key is no method": (checking("reply.json.items != []"), "failed", "no `items`"),
    "nor in brackets": (checking("reply.json['values'] != []"), "failed", "no `values`"),
    "a method can be called": (checking("reply.json.keys() | list == ['got']"), "passed", ""),
    "a missing key can be asked after": (checking("reply.json.items is not defined"), "passed", ""),
    "a range is a list": (checking("range(2) != [0, 1]"), "failed", "anything but"),
    "a filter with a missing value": (none_with("reply={'json': {'count': reply.json.gto}}"), "failed", "gto"),
    "a status as text": (none_with("status='200'"), "inconclusive", "Expected `int | null`"),
    "a mistyped fault": (none_with("fault='drop_respons'"), "inconclusive", "drop_respons"),
    "a mistyped phase": (none_with("phase='task'"), "inconclusive", "'task'"),
    "a path without its slash": (none_with("path='add'"), "inconclusive", "Start it with `/`"),
    "a number in a query": (none_with("query={'n': 1}"), "inconclusive", "Expected `str | array`"),
    "a part that no request has": (none_with("request={'body': ''}"), "inconclusive", "`body`"),
    "a header in capitals": (none_with("reply={'headers': {'Content-Length': '12'}}"), "failed", "got 1"),
    "a filter that fits": (none_with("reply={'json': {'count': 1}}, fault=none"), "failed", "got 1"),
    "a filter that does not": (none_with("reply={'json': {'count': 2}}"), "passed", ""),
    "a body that was not kept": (
        checking("exchanges('client->counter', request={'json': {}}) == []", LARGE),
        "inconclusive",
        "64 KiB",
    ),
    "a command that fails says nothing": (
        {"tasks": [FAILING | {"expect": {"stdout": ""}}]},
        "failed",
        "exited with 7",
    ),
    "unless that is expected": ({"tasks": [FAILING | {"expect": {"that": "response.rc == 7"}}]}, "passed", ""),
    "a broken query changes nothing": (
        {
            "tasks": [
                {"file": {"service": "counter", "path": "db", "content": ""}},
                {"sql": {"service": "counter", "db": "db", "query": "delet"}, "expect": {"changed": 0}},
            ]
        },
        "failed",
        "syntax error",
    ),
    "until outlasts a failure": (
        {"tasks": [SECOND_TIME | {"until": "response.rc == 0"}, ALWAYS]},
        "passed",
        "",
    ),
    "a fault that fires too seldom": (
        {"tasks": [fault("drop_request", times=3), call(), ALWAYS]},
        "inconclusive",
        "fired 1 of 3 times",
    ),
    "a fault among the invariants": ({"invariants": [fault("late"), ALWAYS]}, "inconclusive", "never fired"),
    "a held write is seen": (held("hold") | {"invariants": [seen()]}, "failed", "/add"),
    "a delayed write is seen": (held("delay", seconds=60) | {"invariants": [seen()]}, "failed", "/add"),
    "a fault excuses no mistake": (
        after_a_fault(call() | {"when": "exchanges('relay->countr') == []"}),
        "inconclusive",
        "has no link",
    ),
    "it excuses what it kept from being set": (
        after_a_fault({"debug": {"msg": "{{ reply }}"}, "register": "reply"}),
        "passed",
        "",
    ),
    "a huge power": (checking("9 ** (9 ** 9) > 0"), "inconclusive", "4096 bits"),
    "a huge text": (checking("'x' * 10 ** 12 != ''"), "inconclusive", "over the limit"),
    "a huge range": (checking("range(10 ** 30) != []"), "inconclusive", "over the limit"),
    "not a number": (
        {"tasks": [ALWAYS, {"http": call()["http"] | {"json": "{{ 'nan' | float }}"}}]},
        "inconclusive",
        "JSON cannot hold",
    ),
    "half a surrogate pair": (
        {"tasks": [ALWAYS | {"observed": {"odd": r"""{{ '"\\ud800"' | from_json }}"""}}]},
        "inconclusive",
        "surrogates",
    ),
}


@pytest.fixture(scope="module")
def manifests(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("false-passes"))
    plays = ({"name": name, **play} for name, (play, *_) in CASES.items())
    ran = project.cyberlab("run", write(project, *plays))
    assert len(ran.bundles) == len(CASES), ran.out
    return [json.loads((bundle / "manifest.json").read_bytes()) for bundle in ran.bundles]


def test_each_gets_its_verdict_for_its_reason(manifests):
    wrong = {}
    for manifest in manifests:
        _, verdict, words = CASES[manifest["play"]]
        details = [*manifest["reasons"], *(check.get("detail", "") for check in manifest["checks"])]
        said = [line for detail in details for line in detail.split("\n") if " | " not in line[:8]]
        if manifest["verdict"] != verdict or words not in "\n".join(said):
            wrong[manifest["play"]] = manifest["verdict"], said

    assert wrong == {}


@pytest.mark.parametrize(
    ("task", "options", "words"),
    [
        (call() | {"retries": 3}, (), "Add `until` or `expect`"),
        (ALWAYS, ("-e", "secrets=x"), "is built in"),
        (ALWAYS | {"when": "careful | default(false)"}, ("-e", "carefull=yes"), "Did you mean `careful`?"),
        (ALWAYS, ("-e", '{"n": NaN}'), "is not JSON"),
        (ALWAYS, ("-e", "n=\udcff"), "not text in UTF-8"),
    ],
)
def test_a_setting_that_would_do_nothing_is_refused(project, task, options, words):
    ran = project.cyberlab("check", write(project, {"tasks": [task]}), *options)

    assert (ran.code, words in ran.out) == (2, True), ran.out
