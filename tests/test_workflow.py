"""What the release gate relies on."""

import re

import yaml

from tests.support import ROOT

JOBS = yaml.safe_load((ROOT / ".github/workflows/lab.yml").read_text())["jobs"]


def test_the_gate_waits_for_the_tests_and_a_job_with_the_key_installs_by_hash():
    assert JOBS["release-gate"]["needs"] == "test"
    signing = [job["steps"] for job in JOBS.values() if "secrets." in str(job)]
    assert len(signing) == 2
    for steps in signing:
        commands = "\n".join(step.get("run", "") for step in steps)
        assert re.findall(r"\S*install\S*|\bmake\b", commands) == [".github/install.sh"]
        assert all(re.search(r"@[0-9a-f]{40}$", step["uses"]) for step in steps if "uses" in step)


def test_its_lock_agrees_with_the_images_and_holds_no_address():
    own, images = ((ROOT / folder / "requirements.lock").read_text() for folder in (".github", "images"))
    pins, shared = (dict(re.findall(r"(?m)^([\w.-]+)==(\S+)", text)) for text in (own, images))
    wanted = re.findall(r"(?m)^[\w.-]+", (ROOT / ".github/requirements.in").read_text())
    assert pins.keys() >= set(wanted), "run .github/relock.sh"
    assert pins | shared == shared | pins, "run .github/relock.sh"
    assert "://" not in own
