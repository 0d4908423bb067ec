import signal

import pytest

from tests.held import held
from tests.support import eventually

pytestmark = pytest.mark.slow


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGKILL])
def test_secrets_are_private_and_go_with_the_lab(tmp_path, ending):
    with held(tmp_path, "identity") as lab:
        folder = lab.operator_file.parent
        assert {file.stat().st_mode & 0o777 for file in folder.iterdir()} == {0o600}
        assert lab.settings["API_TOKEN"] not in lab.out
        assert lab.settings["APPROVAL_SECRET"] not in (folder / "agent.env").read_text()
        lab.process.send_signal(ending)
        assert lab.process.wait(30) == (0 if ending == signal.SIGINT else -ending)
        eventually(lambda: not folder.parents[2].exists(), "the lab's state to go")
