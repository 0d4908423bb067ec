"""How many runs go on at once, on a machine whose load is made up."""

import asyncio
from dataclasses import dataclass

import pytest

from cyberlab.explore import pace
from cyberlab.explore.pace import Pace


@dataclass
class Machine:
    idle: float | None
    most: int = 9

    def has_room(self, runs):
        return runs < self.most

    def idle_cores(self):
        return self.idle


@pytest.fixture(autouse=True)
def no_pause(monkeypatch):
    monkeypatch.setattr(pace, "_LOOK_EVERY", 0)


def fill(runs, then=lambda: None):
    async def look():
        for step in (lambda: None, then):
            step()
            for _ in range(20):
                while runs.may_start:
                    runs.start()
                    ends.append(runs.end)
                await runs.change()

    ends = []
    asyncio.run(look())
    return ends


@pytest.mark.parametrize(("idle", "expected"), [(0, 2), (None, 2), (1, 9)])
def test_idle_cores_bring_more_runs_while_there_is_room(idle, expected):
    assert len(fill(Pace(2, Machine(idle)))) == expected


def test_a_run_that_is_known_to_wait_gives_up_its_place():
    runs = Pace(2, Machine(0))
    with runs.waiting():
        assert len(fill(runs)) == 3


def test_once_the_cores_are_busy_runs_that_end_are_not_replaced():
    runs = Pace(2, machine := Machine(1))
    ends = fill(runs, then=lambda: setattr(machine, "idle", 0))

    for end in ends[2:]:
        end()

    assert (runs.running, runs.may_start) == (2, False)
