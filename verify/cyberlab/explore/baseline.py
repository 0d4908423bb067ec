"""What runs without faults show of a play: its exchanges, their names, and whether it can start warm."""

from collections.abc import Awaitable, Callable, Iterable, Sequence

from cyberlab.explore.labs import Manner
from cyberlab.explore.naming import Names, Place
from cyberlab.explore.openings import named_exchanges
from cyberlab.explore.schedules import Schedule
from cyberlab.explore.trial import Trial, judge
from cyberlab.model.types import is_disk
from cyberlab.runner.result import Result


class Baseline:
    def __init__(
        self, run: Callable[[Schedule, Manner], Awaitable[Result]], may_be_warm: Iterable[str]
    ) -> None:
        self.names = Names((), ())
        self.manner = Manner(warm=frozenset(may_be_warm))
        """Of every later run."""
        self.not_warm: frozenset[str] = frozenset()
        """The services that start cold because the play went otherwise with them warm."""
        self._run = run
        self._results: list[Result] = []

    @property
    def trials(self) -> list[Trial]:
        return [judge((), result, self.names) for result in self._results]

    async def learn(self, *, in_turn: bool = False) -> Trial | None:
        """Return the run that did not pass, if one did not."""
        self.manner = self.manner._replace(in_turn=in_turn)
        failed = await self._run_twice()
        if self.manner.warm and (failed or not self._are_alike(*self._results)):
            failed = await self._check_cold(failed)
        if failed:
            if failed.broken and failed.course.reversed_race:  # the order of a lost race needs names
                self._name([failed.result, await self._run((), self.manner)])
            return judge((), failed.result, self.names)
        self._name(runs := self._results)
        first = self.trials[0].course
        if first.reversed_race:  # no name may depend on who wins a race
            self._name(runs := [*runs, await self._run(first.reversed_race, self.manner)])
        if first.has_parallel_tasks and not in_turn and len({*map(self._places, runs)}) > 1:
            return await self.learn(in_turn=True)
        return None

    async def _run_twice(self) -> Trial | None:
        """If services may start warm, the first run is cold and has its imports recorded."""
        self._results = []
        for _ in range(2):
            self._results.append(result := await self._run((), self.manner))
            self.manner = self.manner._replace(warm=result.play.warm)
            if (trial := self.trials[-1]).ending != "passed":
                return trial
        return None

    async def _check_cold(self, failed: Trial | None) -> Trial | None:
        """Find out whether warm starts were the cause, or chance, as between any two runs on a busy machine.

        An invariant that was broken by chance stays broken, however later runs go.
        """
        warm, self.manner = self.manner, self.manner.cold
        broken = failed if failed and failed.broken else None
        if broken and len(self._results) == 1:
            return broken
        if failed := await self._run_twice():
            return failed
        result = await self._run((), warm)
        if judge((), result, self.names).ending == "passed" and self._are_alike(self._results[0], result):
            self.manner = warm._replace(warm=result.play.warm)
            return broken
        self.not_warm = result.play.warm
        return None

    def _are_alike(self, one: Result, other: Result) -> bool:
        """The order of parallel tasks may change what a run sends, however it started."""
        self._name([one, other])
        return judge((), one, self.names).course.has_parallel_tasks or self._places(one) == self._places(other)

    def _name(self, results: Sequence[Result]) -> None:
        one, another, *further = (named_exchanges(each.history) for each in results)
        self.names = Names(one, another, results[0].masker.changes, further)

    def _places(self, result: Result) -> frozenset[Place]:
        places = self.names.places(named_exchanges(result.history))
        return frozenset(place for place in places if not is_disk(place.link))
