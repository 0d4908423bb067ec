"""What is taken for a credential, what is left alone, and what the search costs. Every value is made up."""

import base64
import json
from random import Random
from urllib.parse import quote, urlencode

import pytest

from cyberlab.model.masking import Masker, concealed
from cyberlab.runtimes.output import Output
from tests.cyberlab.work import lines_run

ONE = "[credential:1]"
ODD = "FAKE pä/ss&wörd'+<1>"


@pytest.mark.parametrize(
    "text",
    [
        '{"password": "%s"}',
        '{"user":{"apiKey":"%s"},"n":1}',
        '{"api_keys": ["%s"]}',
        json.dumps({"body": '{"client_secret": "%s"}'}),
        json.dumps({"log": json.dumps({"body": '{"token":"%s"}'})}),
        "{'X-Api-Key': '%s', 'n': 1}",
        "{b'token': b'%s'}",
        '{"token-bin": "%s"}',
        "user=a&password=%s&n=1",
        "/bucket/key?Expires=1&Signature=%s",
        "/bucket/key?X-Amz-Signature=%s&n=1",
        "next=http://a/b?access_token=%s",
        '"GET /a?token=%s HTTP/1.1" 200',
        "Server=a;Password=%s;Port=1",
        "Login(password=%s, user=a)",
        'level=info api_key="%s" n=1',
        "SECRET_KEY_BASE = '%s'",
        "postgres://app:%s@db/app",
        "redis://:%s@cache",
        "> Authorization: Bearer %s\r\n> Accept: */*",
        r"send: b'GET / HTTP/1.1\r\nAuthorization: Bearer %s\r\n'",
        '{"Authorization": "Bearer %s"}',
        "X-Amz-Security-Token: %s\n",
        "Set-Cookie: sid=%s; Path=/",
        "db:\n  password: %s\n",
        "<SecretAccessKey>%s</SecretAccessKey>",
        'Content-Disposition: form-data; name="password"\r\n\r\n%s\r\n--end',
        "serve --api-key %s --port 1",
        "['serve', '--password', '%s']",
    ],
)
@pytest.mark.parametrize("value", ["FAKE-made.up_1", "abc"])
def test_a_credential_is_recognised_by_its_place_and_nothing_else_changes(text, value):
    masker = Masker()

    assert masker.text(text % value) == text % ONE
    assert masker.text(text % ONE) == text % ONE
    assert masker.text(f"saw {value}") == (f"saw {ONE}" if len(value) > 3 else "saw abc")


@pytest.mark.parametrize(
    "text",
    [
        '{"Idempotency-Key": "order-12345678", "idempotency_token": "order-12345678"}',
        '{"token_type": "bearer-like", "max_tokens": 100000, "key": "orders/12345", "token": 7}',
        '{"url":"http://127.0.0.1:8080","mail":"alice@example.test"}',
        '{"token": null, "password": ""} token=None',
        "invalid token: signature",
        '{"signature": "MEUCIQDsigned"}',
        'json.token: expected "a", got "b"',
        'bearer: "{{ secrets.token }}"\nthat: reply.token == other.token',
        "2 passed, bypass=everything, compass: north-west",
    ],
)
def test_ordinary_values_are_left_alone(text):
    assert Masker().text(text) == text


@pytest.mark.parametrize(
    "spelled",
    [
        ODD,
        quote(ODD),
        quote(ODD, safe="!*'()"),
        urlencode({"": ODD})[1:],
        json.dumps(ODD)[1:-1],
        json.dumps(ODD, ensure_ascii=False)[1:-1].replace("/", "\\/"),
        repr(ODD.encode())[2:-1],
        ODD.encode().decode("latin-1"),
    ],
)
def test_a_known_credential_is_masked_in_every_spelling(spelled):
    masker = Masker()
    masker.learn({"password": ODD})

    assert masker.text(f"saw {spelled} and password={spelled} here") == f"saw {ONE} and password={ONE} here"


@pytest.mark.parametrize(
    ("login", "secret"), [("alice:FAKEpässword", "FAKEpässword"), ("FAKEapikey:", "FAKEapikey")]
)
@pytest.mark.parametrize("encoding", ["utf-8", "latin-1"])
def test_the_password_inside_basic_authorisation_is_one_too(login, secret, encoding):
    masker, header = Masker(), f"Basic {base64.b64encode(login.encode(encoding)).decode()}"

    assert masker.data({"authorization": header}) == {"authorization": f"Basic {ONE}"}
    assert masker.text(f"saw {secret}") == "saw [credential:2]"


def test_a_signature_is_a_credential_only_as_a_parameter():
    exchange = {"json": {"signature": "signed-by-a"}, "query": {"Signature": "FAKEpresigned"}}

    assert Masker().data(exchange) == exchange | {"query": {"Signature": ONE}}


def test_each_line_of_a_key_is_masked_where_a_log_shows_it_alone():
    masker = Masker(
        {"key": "-----BEGIN KEY-----\nFAKEaaaaaaaaaaaaaaaa\nFAKEbbbbbbbbbbbbbbbb\n-----END KEY-----"}
    )

    assert masker.text("  FAKEbbbbbbbbbbbbbbbb\n  -----END KEY-----") == "  [secret:key]\n  -----END KEY-----"


def test_a_short_one_is_masked_as_a_word_but_not_within_one():
    masker = Masker()
    masker.learn("test", "password", is_given=True)
    masker.learn({"token": "hunter2", "secret": "admin"})

    assert masker.text(r"test latest a\ntest %20test hunter2 admin") == (
        rf"{ONE} latest a\n{ONE} %20{ONE} [credential:2] admin"
    )


def test_two_labels_are_equal_exactly_if_their_values_are():
    masker = Masker()
    masker.learn({"token": "FAKEfirst"})
    masker.add_secret("minted", "FAKEfirst")

    masked = masker.data(
        {"cookie": "a=FAKEsecond; b=1; c=FAKEsecond2", "token": "FAKEsecond", "pin_secret": 4711}
    )

    assert masked == {
        "cookie": "a=[credential:2]; b=[credential:3]; c=[credential:4]",
        "token": "[credential:2]",
        "pin_secret": "[credential:5]",
    }


def test_a_password_that_is_part_of_a_label_does_not_garble_it():
    masker = Masker()
    masker.learn({"password": "credential"})

    assert masker.text(masker.text("a credential")) == f"a {ONE}"


def test_what_a_cut_left_of_a_credential_is_masked():
    masker = Masker({"key": "FAKE0123456789abcdef"})

    assert masker.after_a_cut(b"56789abcdef and on") == b"[secret:key] and on"
    assert masker.after_a_cut(b"56789 and on") == b"56789 and on"


@pytest.mark.parametrize(
    ("line", "shown"),
    [
        ("  password: FAKE two words # why", "  password: [credential] # why"),
        ("- http: {bearer: FAKE, pth: /}", "- http: {bearer: [credential], pth: /}"),
        ("- http: {pth: /, bearer: FAKE}", "- http: {pth: /, bearer: [credential]}"),
        ("  bearer: 'FAKE", "  bearer: '[credential]"),
        ("  bearer: {{ token }}", "  bearer: {{ token }}"),
    ],
)
def test_a_line_of_yaml_is_masked_even_if_it_does_not_parse(line, shown):
    assert concealed(line, line) == shown


def test_nothing_is_left_of_any_value_however_they_overlap():
    random = Random(13)
    for _ in range(300):
        values = ["".join(random.choices("xyz", k=random.randint(8, 12))) for _ in range(4)]
        masker = Masker({f"n{number}": value for number, value in enumerate(values)})
        text = "".join(random.choice([*values, "x", "y", " ", "é"]) for _ in range(12))
        covered = {
            i + k
            for each in values
            for i in range(len(text))
            if text.startswith(each, i)
            for k in range(len(each))
        }

        left = "".join(piece.rpartition("]")[2] for piece in masker.text(text).split("["))

        assert left == "".join(letter for i, letter in enumerate(text) if i not in covered)


@pytest.mark.parametrize(
    "shape", ["t%05d", "tok%07d", "FAKE-%05d-with-one-long-ending", "one-long-beginning-%05d"]
)
def test_the_work_grows_in_step_with_the_number_of_credentials(shape):
    def mask(count):
        masker = Masker()
        masker.learn([{"token": shape % number} for number in range(count)])
        assert masker.text(" ".join(shape % number for number in range(count))).count("[credential") == count

    assert lines_run(mask, 1000) < 11 * lines_run(mask, 100)


@pytest.mark.parametrize(
    ("opening", "piece"),
    [
        ("", "token"),
        ("", "token="),
        ("", '"token":"'),
        ("", '\\"token\\":\\"\\'),
        ("", "[secret:"),
        ("password=", ",;a"),
        ('"password": "', "\\"),
        ("Cookie: ", "a="),
        ("@ a://b:", "a:"),
        ("@", "://a:"),
    ],
)
def test_a_secret_is_still_found_after_text_that_only_repeats_itself(opening, piece):
    text = opening + piece * (100_000 // len(piece))

    assert Masker({"key": "FAKEsecret"}).text(f"{text}\n\nFAKEsecret").endswith("\n[secret:key]")


@pytest.mark.parametrize("kept", range(1, 34, 4))
def test_the_tail_of_one_huge_line_has_no_part_of_a_credential(kept):
    output, start = Output(1 << 20), b"Authorization: Bearer ZZZZZZZZZZZZ"
    output.add(start + b" ." * ((64 * 1024 - kept) // 2))

    assert "Z" not in Masker().text(output.tail())
