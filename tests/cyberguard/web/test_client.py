"""The outbound client against a server that misbehaves on cue."""

import asyncio
import ssl
import subprocess

import pytest

from cyberguard.web.client import MAX_REPLY, Client, NoAnswer
from cyberguard.web.origin import loopback_origin

OK = b"HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\n{}"
HANG_UP, STALL = b"\0hang up", b"\0stall"


def exchanges(*script, path="/", server_tls=None, **options):
    """Send one request for each scripted reply. Returns what the client got, and what the server saw."""
    replies, seen = iter(script), []

    async def serve(reader, writer):
        try:
            while head := await reader.readuntil(b"\r\n\r\n"):
                seen.append((writer.get_extra_info("peername")[1], head))
                reply = next(replies)
                if reply != STALL:
                    writer.write(reply.removesuffix(HANG_UP))
                if reply.endswith(HANG_UP):
                    break
        except (asyncio.IncompleteReadError, ConnectionError):
            pass
        writer.close()

    async def main():
        async with await asyncio.start_server(serve, "127.0.0.1", 0, ssl=server_tls) as server:
            scheme = "https" if server_tls else "http"
            origin = loopback_origin(f"{scheme}://127.0.0.1:{server.sockets[0].getsockname()[1]}")
            client, got = Client(origin, timeout=0.2 if STALL in script else 30, **options), []
            for _ in script:
                try:
                    answer = await client.request("POST", path)
                    got.append((answer.status, answer.data))
                except NoAnswer as error:
                    got.append(str(error))
            client.close()
            return got

    return asyncio.run(main()), seen


def test_a_request_whose_reused_connection_dies_is_not_sent_again():
    got, seen = exchanges(OK, HANG_UP, OK)

    first, second, third = (port for port, _ in seen)
    assert got == [(200, b"{}"), "no reply: the connection closed", (200, b"{}")]
    assert first == second != third


REPLIES = {
    "chunked": (
        b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n1\r\n{\r\n1\r\n}\r\n0\r\n\r\n",
        (200, b"{}"),
    ),
    "ended by closing": (b"HTTP/1.0 200 OK\r\n\r\n{}" + HANG_UP, (200, b"{}")),
    "after an interim reply": (b"HTTP/1.1 103 Early Hints\r\n\r\n" + OK, (200, b"{}")),
    "no content": (b"HTTP/1.1 204 No Content\r\n\r\n", (204, b"")),
    "a redirect": (b"HTTP/1.1 307 Moved\r\nLocation: /elsewhere\r\nContent-Length: 0\r\n\r\n", (307, b"")),
    "followed by one that nobody asked for": (OK + OK.replace(b"200", b"500"), (200, b"{}")),
    "cut off": (OK[:-1] + HANG_UP, "no reply: the connection closed"),
    "chunked and cut off": (
        b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n2\r\n{}\r\n" + HANG_UP,
        "no reply: the connection closed",
    ),
    "not HTTP": (b"SSH-2.0\r\n\r\n", "no reply: it is not HTTP"),
    "too large": (b"HTTP/1.0 200 OK\r\n\r\nx" + b"x" * MAX_REPLY, "no reply: it is over the limit of 16 MiB"),
    "announced as far too large": (
        b"HTTP/1.1 200 OK\r\nContent-Length: 9000000000\r\n\r\nx" + b"x" * MAX_REPLY,
        "no reply: it is over the limit of 16 MiB",
    ),
    "the last on its connection": (OK.replace(b"OK", b"OK\r\nConnection: close") + HANG_UP, (200, b"{}")),
}


@pytest.mark.parametrize(("reply", "outcome"), REPLIES.values(), ids=REPLIES)
def test_each_kind_of_reply_leaves_the_next_exchange_sound(reply, outcome):
    got, seen = exchanges(reply, OK)

    assert got == [outcome, (200, b"{}")]
    assert len(seen) == 2


def test_time_is_bounded():
    assert exchanges(STALL)[0] == ["no reply within 0.2 s"]


def test_a_path_stays_text():
    _, ((_, head),) = exchanges(OK, path="/a b\r\nX: y?z")

    assert head.startswith(b"POST /a%20b%0D%0AX:%20y%3Fz HTTP/1.1\r\n")


def test_a_certificate_must_name_the_address_or_the_given_name(tmp_path):
    certificate, key = tmp_path / "certificate.pem", tmp_path / "key.pem"
    request = "openssl req -x509 -newkey ed25519 -nodes -subj /CN=api -addext subjectAltName=DNS:api.test"
    subprocess.run([*request.split(), "-out", certificate, "-keyout", key], check=True, capture_output=True)
    server = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    server.load_cert_chain(certificate, key)
    tls = {"server_tls": server, "tls": ssl.create_default_context(cafile=certificate)}

    got, (first, second) = exchanges(OK, OK, server_name="api.test", **tls)
    assert (got, first[0]) == ([(200, b"{}")] * 2, second[0])

    (refusal,), seen = exchanges(OK, **tls)
    assert ("certificate is not valid for '127.0.0.1'" in refusal, seen) == (True, [])
