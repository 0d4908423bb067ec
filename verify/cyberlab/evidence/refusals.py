"""Why evidence is refused. Each message names the file or record."""

from collections.abc import Iterable, Sequence


class Violation(Exception):
    """The evidence is not what its signer left."""


class NotIntact(Violation):
    """Every problem of one bundle, index or archive."""

    def __init__(self, problems: Iterable[Violation]) -> None:
        self.problems = list(dict.fromkeys(map(str, problems)))
        super().__init__(f"{len(self.problems):,} problems" if self.problems[1:] else self.problems[0])


class FileMissing(Violation):
    def __init__(self, name: str) -> None:
        super().__init__(f"{name} is missing")


class FilesLeftOut(Violation):
    def __init__(self, cause: str, names: Sequence[str]) -> None:
        super().__init__(f"{cause}: {', '.join(names)}")
        self.names = names


class FileAdded(Violation):
    def __init__(self, name: str) -> None:
        super().__init__(f"{name} was added: it is not in SHA256SUMS")


class FalseClutter(Violation):
    def __init__(self, name: str) -> None:
        super().__init__(
            f"{name} was added: it is named like a file of macOS or Windows, but is something else"
        )


class Renamed(Violation):
    def __init__(self, name: str, now: str) -> None:
        super().__init__(f"{name} was renamed or moved to {now}; put it back under its own name")


class LineEndsChanged(Violation):
    def __init__(self, ends: str, names: Sequence[str]) -> None:
        which = names[0] if len(names) == 1 else f"{len(names):,} files"
        super().__init__(
            f"only the line ends of {which} were changed, to {ends}, as git's autocrlf does; "
            "commit the originals with `* -text` in a .gitattributes above the bundle"
        )


class FileAltered(Violation):
    def __init__(self, name: str) -> None:
        super().__init__(f"{name} does not match its checksum")


class NotAsSigned(Violation):
    def __init__(self, name: str, how: str) -> None:
        super().__init__(f"{name} was {how} after signing")


class PathEscapes(Violation):
    def __init__(self, where: str, name: str) -> None:
        super().__init__(f"{where} names {name}, which is not a plain path inside it")


class NotAFile(Violation):
    def __init__(self, name: str) -> None:
        super().__init__(f"{name} is a link or a special file, and evidence holds only plain files")


class OverLimit(Violation):
    pass


class Malformed(Violation):
    pass


class EvidenceBroken(Violation):
    def __init__(self, name: str, problem: str) -> None:
        super().__init__(f"{name}: {problem}")


class OtherRun(Violation):
    def __init__(self, name: str, its: str, expected: str) -> None:
        super().__init__(f"{name} is of another run: {its}, not {expected}")


class SignatureInvalid(Violation):
    def __init__(self, name: str) -> None:
        super().__init__(f"{name} does not match its signature")


class SignerUntrusted(Violation):
    def __init__(self, name: str, claimed: str) -> None:
        super().__init__(f"{name} is not signed by a trusted key; it names the key {claimed}")


class IndexMissing(Violation):
    def __init__(self, index: str) -> None:
        super().__init__(
            f"{index} is missing, so other bundles of that invocation may be too; "
            "to check one bundle alone, give its own path"
        )


class NotIndexed(Violation):
    def __init__(self, bundle: str, index: str) -> None:
        super().__init__(f"{bundle} is not listed in {index}")


class UnknownFormat(Exception):
    """The evidence may be intact, but this release cannot read it."""

    def __init__(self, name: str, version: int) -> None:
        super().__init__(
            f"{name} has format version {version}, which this release cannot read; upgrade cyberlab"
        )
