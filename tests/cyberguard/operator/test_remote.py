"""The operator's commands against a service with scripted replies."""

import socketserver
import threading
import time
from contextlib import ExitStack, suppress

import msgspec
import pytest

from cyberguard.operator.remote import Refused, Remote
from cyberguard.operator.verifying import await_recovery
from cyberguard.web.client import MAX_REPLY
from cyberlab.runtimes.ports import Ports
from tests.cyberguard.gateway.test_recovery import ACTION
from tests.cyberguard.operator.terminal import operate, settings_for

pytestmark = pytest.mark.slow

ACTION_ID = "act-" + "1" * 32
NO_ACTIONS = b'{"actions": [], "next_before": null}'


def reply(body=b"", status=200, header="Server: test"):
    return [f"HTTP/1.1 {status} X\r\n{header}\r\nContent-Length: {len(body)}\r\n\r\n".encode() + body]


@pytest.fixture
def serve():
    """Starts a server that sends these pieces, 50 ms apart. Gives its URL, and what it has heard."""
    with ExitStack() as stack:

        def start(pieces):
            heard = []

            class Handler(socketserver.StreamRequestHandler):
                def handle(self):
                    heard.append(self.rfile.readline())
                    with suppress(OSError):
                        for piece in pieces:
                            self.wfile.write(piece)
                            time.sleep(0.05)

            server = stack.enter_context(socketserver.TCPServer(("127.0.0.1", 0), Handler))
            threading.Thread(target=server.serve_forever, args=[0.01]).start()
            stack.callback(server.shutdown)
            return f"http://127.0.0.1:{server.server_address[1]}", heard

        yield start


def test_a_redirect_is_not_followed(serve):
    elsewhere, heard = serve(reply(NO_ACTIONS))
    url, _ = serve(reply(status=307, header=f"Location: {elsewhere}/actions"))
    code, out = operate("list", **settings_for(url))
    assert (code, "status 307" in out, heard) == (3, True, [])


def test_proxy_variables_are_ignored(serve):
    (proxy, heard), (url, _) = serve(reply(NO_ACTIONS)), serve(reply(NO_ACTIONS))
    env = dict.fromkeys(("http_proxy", "HTTP_PROXY", "all_proxy"), proxy)
    assert operate("list", env=env, **settings_for(url)) == (0, "No action has been proposed.\n")
    assert heard == []


@pytest.mark.parametrize(
    ("pieces", "seconds", "message"),
    [
        (lambda: reply(b" " * MAX_REPLY + b"{}"), "60", "over the limit of 16 MiB"),
        (lambda: [reply(b" " * 600)[0][:-600], *[b" "] * 600], "0.5", "no reply within 0.5 s"),
        (list, "60", "may have arrived"),
        (lambda: reply(b"<html>"), "60", "an unusable reply"),
        (lambda: reply(b'{"error":"x","reason":"\\u001b[2J"}', 503), "60", "\\x1b[2J (x)"),
    ],
    ids=["too large", "dripping", "hung up", "not JSON", "control characters"],
)
def test_a_write_without_a_usable_reply_is_unknown_and_sent_once(serve, pieces, seconds, message):
    url, heard = serve(pieces())
    code, out = operate("execute", ACTION_ID, TIMEOUT_SECONDS=seconds, **settings_for(url))
    assert (code, message in out, len(heard)) == (3, True, 1), out


def test_a_proposal_that_does_not_match_its_digest_is_not_approved(serve):
    url, heard = serve(reply(msgspec.json.encode(ACTION).replace(b'"act-1"', f'"{ACTION_ID}"'.encode())))
    code, out = operate("approve", ACTION_ID, "--sha256", ACTION.proposal.digest(), **settings_for(url))
    assert (code, "does not match its proposal_sha256" in out) == (1, True)
    assert heard == [f"GET /actions/{ACTION_ID} HTTP/1.1\r\n".encode()]


def test_a_closed_port_names_the_setting():
    ports = Ports()
    code, out = operate("list", **settings_for(f"http://127.0.0.1:{ports.reserve()}"))
    ports.release()
    assert (code, "Is CYBERGUARD_EXECUTOR_URL right?" in out) == (3, True)


def test_waiting_for_a_recovery_ends_without_error_when_another_caller_verifies_it_first(serve):
    def wait(error):
        url, heard = serve(reply(msgspec.json.encode({"error": error, "reason": "no"}), 409))
        await_recovery(Remote("gateway", url, "token", 10), ACTION, 10, pytest.fail)
        return heard

    assert len(wait("already_completed")) == 1
    with pytest.raises(Refused, match="policy_changed"):
        wait("policy_changed")
