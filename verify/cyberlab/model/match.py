"""Which requests a fault counts, and which ones exploration ignores."""

from collections.abc import Iterable
from fnmatch import fnmatchcase

from msgspec import UNSET, field

from cyberlab.model.matching import matches, path_matches
from cyberlab.model.messages import Message, MessageView
from cyberlab.model.types import Json, Positive, StrictStruct


class Match(StrictStruct, omit_defaults=True):
    method: str | None = None
    """In any case."""
    path: str | None = None
    """Without the query. `*` is any part of one segment, and `**` is anything."""
    query: dict[str, str] = field(default_factory=dict)
    """Parameters that it must have."""
    headers: dict[str, str] = field(default_factory=dict)
    """Headers that it must have."""
    json: Json = UNSET
    """What its body must match, as in `expect`."""
    operation: str | None = None
    """Its name in any protocol, such as `POST /jobs` or `SendMessage`, with `*` and `**` as in `path`."""
    sha256: str | None = None
    """How the SHA-256 of its body begins."""

    def fits(self, request: Message) -> bool:
        """Raises `Unread` if the answer depends on a body that was not read."""
        fields = request.fields
        if not (
            (self.method is None or self.method.upper() == fields.get("method"))
            and (self.path is None or ("path" in fields and path_matches(self.path, str(fields["path"]))))
            and (self.sha256 is None or request.digest.startswith(self.sha256))
        ):
            return False
        if self.operation is not None and not path_matches(self.operation, request.operation):
            request.require_operation(self.operation)
            return False
        headers = {name.lower(): value for name, value in self.headers.items()}
        wanted: dict[str, Json] = {
            key: each for key, each in (("query", self.query), ("headers", headers)) if each
        }
        if self.json is not UNSET:
            wanted["json"] = self.json
        return not wanted or matches(wanted, MessageView(request))


class Traffic(Match, omit_defaults=True):
    link: str = "*"
    """A `*` stands for any text."""


class Moment(StrictStruct, omit_defaults=True):
    """The arrival of one request."""

    link: str
    """As `caller->callee`."""
    match: Match = field(default_factory=Match)
    """Which requests count."""
    nth: Positive = 1
    """Which of those."""


def is_among(kinds: Iterable[Traffic], link: str, request: Message) -> bool:
    return any(fnmatchcase(link, kind.link) and kind.fits(request) for kind in kinds)
