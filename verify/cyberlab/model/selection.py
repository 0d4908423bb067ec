"""Patterns that choose links or faults. `*` stands for any text, and a leading `!` leaves something out."""

from collections.abc import Collection, Iterable
from fnmatch import fnmatchcase


def selects(patterns: Collection[str], name: str) -> bool:
    """A list that only leaves things out chooses all the rest."""
    wanted = chosen_by(patterns)
    left_out = [each[1:] for each in map(_normal, patterns) if each.startswith("!")]
    is_wanted = any(fnmatchcase(name, each) for each in wanted) or bool(left_out and not wanted)
    return is_wanted and not any(fnmatchcase(name, each) for each in left_out)


def chosen_by(patterns: Iterable[str]) -> list[str]:
    return [each for each in map(_normal, patterns) if not each.startswith("!")]


def unmatched(patterns: Iterable[str], names: Collection[str]) -> list[str]:
    """Return the patterns that match nothing, since a typo must not quietly change what is tried."""
    bare = (_normal(each).removeprefix("!") for each in patterns)
    return [each for each in bare if not any(fnmatchcase(name, each) for name in names)]


def _normal(pattern: str) -> str:
    return "".join(pattern.split())
