import os
import subprocess

import pytest

from tests.cyberguard.services import ALERT
from tests.support import eventually

pytestmark = pytest.mark.slow


def test_a_bridge_that_can_no_longer_write_its_log_goes_on_taking_and_forwarding(services):
    env = {"PATH": os.environ["PATH"]} | services.settings("bridge")
    bridge = services.enter_context(
        subprocess.Popen(services.command("bridge"), env=env, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL)
    )
    services.callback(bridge.kill)
    assert bridge.stdout.readline().startswith(b"listening")
    bridge.stdout.close()

    def status():
        return services.call("bridge", "GET", "/status").json()

    assert services.call("bridge", "POST", "/alerts", json={"alerts": [ALERT, {}]}).status_code == 200
    eventually(lambda: status()["trouble"], "the first attempt to fail")
    services.start("gateway")
    eventually(lambda: status()["caught_up"], "the forwarder")
