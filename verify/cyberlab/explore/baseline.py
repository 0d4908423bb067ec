"""What runs without faults show of a play: its exchanges, and names for them that hold in every run."""

from collections.abc import Awaitable, Callable, Sequence

from cyberlab.explore.naming import Names, Place
from cyberlab.explore.openings import named_exchanges
from cyberlab.explore.schedules import Schedule
from cyberlab.explore.trial import Trial, judge
from cyberlab.model.types import is_disk
from cyberlab.runner.result import Result


class Baseline:
    def __init__(self, run: Callable[[Schedule], Awaitable[Result]]) -> None:
        self.names = Names((), ())
        self.in_turn = False
        """Whether the branches of `parallel` take turns, since their order decides which exchanges come."""
        self._run = run
        self._results: list[Result] = []

    @property
    def trials(self) -> list[Trial]:
        return [judge((), result, self.names) for result in self._results]

    async def learn(self) -> Trial | None:
        """Return the run that did not pass, if one did not."""
        self._results = []
        for _ in range(2):
            self._results.append(await self._run(()))
            if (trial := self.trials[-1]).ending != "passed":
                if trial.broken and trial.course.upset:  # it may have lost a race, whose order needs names
                    self._name([trial.result, await self._run(())])
                return self.trials[-1]
        self._name(runs := self._results)
        first = self.trials[0].course
        if first.upset:  # no name may depend on who wins a race
            self._name(runs := [*runs, await self._run(first.upset)])
        if first.has_parallel_tasks and not self.in_turn and len({*map(self._places, runs)}) > 1:
            self.in_turn = True
            return await self.learn()
        return None

    def _name(self, results: Sequence[Result]) -> None:
        one, another, *further = (named_exchanges(each.history) for each in results)
        self.names = Names(one, another, lambda text: results[0].masker.text(text) != text, further)

    def _places(self, result: Result) -> frozenset[Place]:
        places = self.names.places(named_exchanges(result.history))
        return frozenset(place for place in places if not is_disk(place.link))
