"""What the first releases of Python 3.11, such as Debian 12's, get wrong."""

import re

from tests.support import ROOT


def test_a_group_that_repeats_possessively_ends_in_an_alternative_that_fails():
    """Before 3.11.5, such a group keeps what its last, failed round had read. `|(?!)` gives that back."""
    lines = [
        line
        for folder in ("verify", "services")
        for path in (ROOT / folder).rglob("*.py")
        for line in path.read_text("utf-8").splitlines()
        if re.search(r"""\b(r|rb|rf)["'].*(\)|\{_[A-Z]+\})[*+?]\+""", line)
    ]

    assert len(lines) > 5
    assert [line for line in lines if re.search(r"(?<!\|\(\?!\))(\)|\{_[A-Z]+\})[*+?]\+", line)] == []
