"""How one run of a play under one schedule ended. Pure."""

from typing import NamedTuple

from cyberlab.explore.naming import Names
from cyberlab.explore.openings import Course
from cyberlab.explore.schedules import Schedule
from cyberlab.explore.summary import Ending
from cyberlab.model.verdict import Verdict
from cyberlab.runner.result import Result


class Trial(NamedTuple):
    ending: Ending
    result: Result
    course: Course
    broken: tuple[str, ...] = ()
    reason: str = ""


def judge(schedule: Schedule, result: Result, names: Names) -> Trial:
    course = Course(schedule, result.history, names, in_turn=result.play.in_turn)
    invariants = [check for check in result.checks if check.phase == "invariants"]
    broken = tuple(check.name for check in invariants if check.result == "failed")
    if broken:
        return Trial("violated", result, course, broken)
    if invariants and course.departure:
        return Trial("unreached", result, course, reason=course.departure)
    if result.verdict is Verdict.PASSED:
        return Trial("passed", result, course)
    halted = (f"{task.name}: {task.detail}" for task in result.tasks if task.went_wrong)
    return Trial(
        "inconclusive", result, course, reason="\n".join([*halted, *(each.reason for each in result.findings)])
    )
