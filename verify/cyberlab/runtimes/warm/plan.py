"""Chooses, from the record of one start, the imports that do the same in every lab. Pure."""

from collections import defaultdict
from collections.abc import Collection, Sequence

from cyberlab.runtimes.warm.recorder import EVERY_VARIABLE, Import
from cyberlab.runtimes.warm.template import Report


class Plan:
    def __init__(self, record: Sequence[Import], varying: Collection[str], paths: Collection[str]) -> None:
        """`varying` names the variables that a template cannot have, and `paths` those that hold a folder."""
        self.imports = sorted(record, key=lambda each: each.began)
        self._paths = {*paths}
        self._users = defaultdict(list)
        for each in record:
            for used in each.uses:
                self._users[used].append(each.name)
        unreadable = {*varying, EVERY_VARIABLE} if varying else set()
        self._leave_out(
            ["__main__", *(each.name for each in record if each.obstacle or unreadable & {*each.reads})]
        )

    @property
    def reading_paths(self) -> list[str]:
        return [each.name for each in self.imports if self._paths.intersection(each.reads)]

    def narrow(self, report: Report) -> None:
        """After an import that failed, a template has seen nothing of the later ones, so those go too."""
        names = [each.name for each in self.imports]
        end = names.index(report.failed) if report.failed in names else len(names)
        later = {*names[end:]} - {*names[:end]}
        self._leave_out([*later, *report.different, *(self.reading_paths if report.keeps_paths else ())])

    def _leave_out(self, names: list[str]) -> None:
        """A module that uses one that is left out, is left out too."""
        for name in names:
            names += self._users.pop(name, ())
        left_out = set(names)
        self.imports = [each for each in self.imports if each.name not in left_out]
