"""Chooses, from the record of one start, the imports that do the same in every lab. Pure."""

from collections import defaultdict
from collections.abc import Collection, Sequence

from cyberlab.runtimes.warm.recorder import EVERY_VARIABLE, Import


def choose(record: Sequence[Import], varying: Collection[str], before: str | None = None) -> list[Import]:
    """Return them in the order in which they began, up to the module `before`.

    `varying` names the variables that a template cannot have. A module that uses one that is left out, is left
    out too.
    """
    unreadable = {*varying, EVERY_VARIABLE} if varying else set()
    ordered = sorted(record, key=lambda each: each.began)
    end = next((at for at, each in enumerate(ordered) if each.name == before), len(ordered))
    left_out = ["__main__", *(each.name for each in ordered if each.obstacle or unreadable & {*each.reads})]
    left_out += {each.name for each in ordered[end:]} - {each.name for each in ordered[:end]}
    users = defaultdict(list)
    for each in ordered:
        for used in each.uses:
            users[used].append(each.name)
    for name in left_out:
        left_out += users.pop(name, ())
    excluded = set(left_out)
    return [each for each in ordered if each.name not in excluded]
