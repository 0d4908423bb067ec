"""The three verdicts. Missing proof is never a pass."""

from collections.abc import Iterable
from enum import StrEnum


class Verdict(StrEnum):
    PASSED = "passed"
    INCONCLUSIVE = "inconclusive"
    FAILED = "failed"

    @property
    def exit_code(self) -> int:
        return {Verdict.PASSED: 0, Verdict.FAILED: 1, Verdict.INCONCLUSIVE: 3}[self]


def worst(verdicts: Iterable[Verdict]) -> Verdict:
    """`failed` outranks `inconclusive`, which outranks `passed`. No verdict at all is inconclusive."""
    return max(verdicts, key=list(Verdict).index, default=Verdict.INCONCLUSIVE)
