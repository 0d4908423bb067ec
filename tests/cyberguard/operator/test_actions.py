import json
import os
import pty
import subprocess

import pytest

from tests.held import held
from tests.support import BIN

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def lab(tmp_path_factory):
    with held(tmp_path_factory.mktemp("operator"), "identity") as lab:
        yield lab


def actions(lab, *arguments, answer=None):
    """With an `answer`, standard input is a terminal on which it is typed once the question has come."""
    keyboard, terminal = pty.openpty()
    command = [BIN / "cyberguard", "actions", *arguments, "--secrets", lab.operator_file]
    stdin = terminal if answer else subprocess.DEVNULL
    with subprocess.Popen(command, stdin=stdin, stdout=subprocess.PIPE, stderr=subprocess.STDOUT) as process:
        out = b""
        while answer and b"[y/N]" not in out and (more := process.stdout.read1()):
            out += more
        os.write(keyboard, f"{answer}\n".encode())
        out += process.stdout.read()
    os.close(keyboard)
    os.close(terminal)
    return process.returncode, out.decode()


def test_an_action_is_read_approved_executed_and_undone(lab):
    proposed = lab.propose("INC-1", "hidden\x1b[2K\n  target  other")
    action = proposed["action_id"]
    assert action in actions(lab, "list")[1]
    assert actions(lab, "approve", action)[0] == 2
    assert actions(lab, "approve", action, "--sha256", "0" * 64)[0] == 1

    code, shown = actions(lab, "approve", action, answer="n")
    assert code == 1
    assert proposed["proposal_sha256"] in shown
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
