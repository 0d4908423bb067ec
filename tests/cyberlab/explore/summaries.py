"""Running `cyberlab explore`, and reading what it left."""

import msgspec

from cyberlab.explore.summary import PREFIX, Summary


def explore(project, *arguments, **options):
    """What the command did, and its one summary."""
    pattern = f"**/{PREFIX}*.json"
    before = set(project.folder.glob(pattern))
    ran = project.cyberlab("explore", *arguments, **options)
    return ran, only(set(project.folder.glob(pattern)) - before, ran.out)


def only(paths, out):
    paths = list(paths)
    assert len(paths) == 1, out
    return msgspec.json.decode(paths[0].read_bytes(), type=Summary)


def assert_covered_and_clean(ran, summary):
    assert (ran.code, summary.covered, ran.bundles) == (0, True, []), ran.out
    assert summary.tally.passed == summary.tally.planned > 0


def assert_replays(project, violation, *options, times=20):
    runs = [project.cyberlab("run", f"artifacts/{violation.file}", *options) for _ in range(times)]
    assert [ran.code for ran in runs] == [1] * times, next(ran.out for ran in runs if ran.code != 1)
