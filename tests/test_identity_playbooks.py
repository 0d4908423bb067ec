import os
import subprocess
import sys
from contextlib import ExitStack

import pytest

pytestmark = pytest.mark.slow


def test_the_lifecycle_passes_its_17_checks_and_its_bundle_verifies(project, connection):
    ran = project.cyberlab("run", "identity/lifecycle", "-c", connection)

    assert ran.code == 0, ran.out
    assert [check["result"] for check in ran.read("manifest.json")["checks"]] == ["passed"] * 17
    assert project.cyberlab("verify", ran.bundles[0], "--require-passed").code == 0


def test_every_identity_playbook_passes_and_every_bundle_verifies(project, connection):
    ran = project.cyberlab("run", "identity", "-c", connection, "--quiet", "--jobs", 2)

    assert ran.code == 0, ran.out
    assert project.cyberlab("verify", "artifacts", "--require-passed").code == 0
    logs = [log for bundle in ran.bundles for log in bundle.glob("logs/*.log")]
    assert [log for log in logs if "Traceback" in log.read_text()] == []


@pytest.mark.soak
def test_they_pass_20_times_in_a_row_with_every_core_busy(project):
    with ExitStack() as stack:
        for _ in range(os.cpu_count()):
            spin = "import time\nend = time.monotonic() + 3600\nwhile time.monotonic() < end: pass"
            spinner = stack.enter_context(subprocess.Popen([sys.executable, "-c", spin]))
            stack.callback(spinner.kill)
        for _ in range(20):
            ran = project.cyberlab("run", "identity", "--quiet", "--jobs", 2, timeout=900)
            assert ran.code == 0, ran.out
