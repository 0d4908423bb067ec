"""A violation file names its play, so a bundled play that is renamed goes into playbooks/former-names.toml."""

import json

import pytest

from cyberlab.playbook.load import load
from cyberlab.playbook.source import PlaybookError
from tests.support import ROOT

RELEASED = json.loads((ROOT / "tests/fixtures/v1/explorable-plays.json").read_bytes())


def replays(folder, plays):
    path = folder / "violation.yaml"
    path.write_text(json.dumps([{"replay": {"playbook": playbook, "play": name}} for playbook, name in plays]))
    return load(path)


@pytest.mark.slow
def test_a_violation_file_of_the_release_still_finds_each_bundled_play(tmp_path):
    plays = [(playbook, name) for playbook, names in RELEASED.items() for name in names]

    assert len({play.name for play in replays(tmp_path, plays)}) == len(plays)


def test_a_former_name_finds_nothing_in_another_playbook(tmp_path):
    with pytest.raises(PlaybookError, match="has no play `A record is edited`"):
        replays(tmp_path, [("identity/race", "A record is edited")])
