"""The tree of schedules. It knows what is still to be tried, and whether all of it has been covered. Pure.

A schedule's children are what its run showed could follow it. They are made only when their turn comes, and a
node that is done is kept only in the tallies of its ancestors.
"""

from collections import defaultdict, deque
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field

from cyberlab.explore.schedules import Schedule
from cyberlab.explore.summary import Ending, Tally


@dataclass(eq=False)
class Node:
    schedule: Schedule
    parent: "Node | None" = None
    tally: Tally = field(default_factory=Tally)
    """Counts this schedule and all below it."""

    @property
    def lineage(self) -> list["Node"]:
        """Itself, then its ancestors up to the root."""
        return [self, *(self.parent.lineage if self.parent else ())]


class ScheduleTree:
    def __init__(self, first: Iterable[Schedule] = ()) -> None:
        self.root = Node(())
        self.branches = [Node(schedule, self.root, Tally(planned=1)) for schedule in first]
        """The root's children: one node for each first fault."""
        self.root.tally.planned = len(self.branches)
        self._untried: dict[int, deque[Iterator[Node]]] = defaultdict(deque, {1: deque([iter(self.branches)])})

    def next(self) -> Node | None:
        """Take an untried schedule with the fewest faults. Runs that are under way may still add more."""
        for _, waiting in sorted(self._untried.items()):
            while waiting:
                if node := next(waiting[0], None):
                    return node
                waiting.popleft()
        return None

    def conclude(self, node: Node, ending: Ending) -> None:
        for each in node.lineage:
            each.tally.count(ending)

    def drop(self, node: Node) -> None:
        """Remove a schedule from the plan, because its exchange does not come in every run."""
        for each in node.lineage:
            each.tally.planned -= 1

    def grow(self, node: Node, children: Callable[[], Iterator[Schedule]]) -> None:
        """Add children that all have the same number of faults. If that is their parent's, they go first."""
        if not (first := next(children(), None)):
            return
        count = sum(1 for _ in children())
        for each in node.lineage:
            each.tally.planned += count
        waiting, nodes = self._untried[len(first)], (Node(each, node, Tally(planned=1)) for each in children())
        (waiting.appendleft if len(first) == len(node.schedule) else waiting.append)(nodes)
