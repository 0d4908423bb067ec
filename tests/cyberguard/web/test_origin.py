"""The loopback rule is a pure function: nothing here opens a socket or resolves a name."""

import pytest

from cyberguard.web.origin import NotLoopback, loopback_origin


@pytest.mark.parametrize(
    ("url", "origin"),
    [
        ("http://127.0.0.1:8101", "http://127.0.0.1:8101"),
        ("http://127.0.0.1:8101/", "http://127.0.0.1:8101"),
        ("HTTP://LocalHost", "http://127.0.0.1:80"),
        ("https://127.3.2.1", "https://127.3.2.1:443"),
        ("http://[0:0:0:0:0:0:0:1]:9", "http://[::1]:9"),
    ],
)
def test_a_loopback_origin_is_normalised(url, origin):
    assert loopback_origin(url) == origin


@pytest.mark.parametrize(
    "url",
    [
        "http://192.0.2.1",
        "http://0.0.0.0",
        "http://[::]",
        "http://[::ffff:192.0.2.1]",
        "http://identity.example",
        "http://localhost.example",
        "http://127.0.0.1.example",
        "http://127.0.0.1@identity.example",
        "http://identity.example#@127.0.0.1",
        "http://identity.example\\@127.0.0.1",
        "http://user@127.0.0.1",
        "http://2130706433",
        "http://0177.0.0.1",
        "http://127.0.0.1:port",
        "http://127.0.0.1/path",
        "http://127.0.0.1?query",
        "http://[::1",
        "ftp://127.0.0.1",
        "127.0.0.1:8101",
        "",
    ],
)
def test_anything_else_is_refused(url):
    with pytest.raises(NotLoopback):
        loopback_origin(url)
