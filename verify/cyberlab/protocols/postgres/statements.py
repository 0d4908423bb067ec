"""Names an SQL statement by its verb and table, and says whether it may change anything."""

import re
from functools import lru_cache
from typing import NamedTuple

_NOT_CODE = re.compile(r"--[^\n]*|/\*.*?(?:\*/|\Z)|'[^']*'?|\$(\w*)\$.*?(?:\$\1\$|\Z)", re.DOTALL)
_NAME = r'(?:(?:"[^"]+"|\w+)\.)?(?:"([^"]+)"|(\w+))'
_WRITE = re.compile(
    rf"(?<!for )(?<!key )(?<!do )\b(insert|update|delete|merge) (?:into |from )?(?:only )?{_NAME}",
    re.IGNORECASE,
)
_TABLE = {
    "SELECT": re.compile(rf"\bfrom (?:only )?{_NAME}(?![\w(]| \()", re.IGNORECASE),
    **dict.fromkeys(
        ("COPY", "LISTEN", "NOTIFY", "CALL", "TRUNCATE"), re.compile(rf"\w+ (?:table )?{_NAME}", re.IGNORECASE)
    ),
}
_HOUSEKEEPING = re.compile(
    r"(show|set|reset|deallocate|discard) .*|select (\d+|(pg_catalog\.)?(version|current_schema)\(\))",
    re.IGNORECASE,
)
_CALL = re.compile(r"(\w+) ?\(")
_HARMLESS = re.compile(
    r"select|from|join|on|using|where|and|or|not|in|exists|any|all|as|by|case|when|then|else|over|filter|values"
    r"|distinct|union|lateral|having|limit|array|row|cast|coalesce|nullif|greatest|least|count|sum|min|max|avg"
    r"|lower|upper|length|round|abs|now|extract|date_trunc|unnest|generate_series|row_number|\w+_agg"
    r"|jsonb?_\w+|to_\w+|varchar|numeric|timestamp",
    re.IGNORECASE,
)
"""What may stand before a parenthesis in a query that changes nothing."""
_LOCKS = re.compile(r"\bfor (no key |key )?(update|share)\b", re.IGNORECASE)
_READS = {
    "BEGIN",
    "START",
    "ROLLBACK",
    "ROLLBACK TO",
    "SAVEPOINT",
    "RELEASE",
    "LISTEN",
    "UNLISTEN",
    "FETCH",
    "DECLARE",
    "CLOSE",
}


class Statement(NamedTuple):
    operation: str
    writes: bool


def code_of(script: str) -> str:
    """Return it with a `?` for each comment and each quoted text, such as the body of a function."""
    return _NOT_CODE.sub(" ? ", script)


@lru_cache(maxsize=1024)
def statements_in(script: str) -> tuple[Statement, ...]:
    """Pings and session settings are left out."""
    code = (" ".join(part.split()) for part in code_of(script).split(";"))
    return tuple(
        _named(text) for each in code if (text := each.lstrip("?( ")) and not _HOUSEKEEPING.fullmatch(text)
    )


def _named(code: str) -> Statement:
    """A query counts as a write if it takes locks, or calls a function that may do anything."""
    verb = code.partition(" ")[0].upper()[:40]
    if verb in ("INSERT", "UPDATE", "DELETE", "MERGE", "WITH") and (write := _WRITE.search(code)):
        return Statement(f"{write[1].upper()} {write[2] or write[3]}", writes=True)
    verb = "SELECT" if verb == "WITH" else {"END": "COMMIT", "ABORT": "ROLLBACK"}.get(verb, verb)
    table = _TABLE[verb].search(code) if verb in _TABLE else None
    if verb in ("COMMIT", "ROLLBACK"):
        verb = " ".join([verb, *(word for word in code.upper().split() if word in ("TO", "PREPARED"))])
    is_read = verb in _READS
    if verb == "SELECT" and table and not _LOCKS.search(code):
        is_read = all(map(_HARMLESS.fullmatch, _CALL.findall(code)))
    return Statement(f"{verb} {table[1] or table[2]}" if table else verb, writes=not is_read)
