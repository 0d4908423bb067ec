"""Runs a `sql` task on a PostgreSQL service, directly and not through a link."""

from contextlib import closing
from decimal import Decimal
from typing import Any

import msgspec
from pg8000 import dbapi, native

from cyberlab.model.types import Json
from cyberlab.rpc.calls import QueryPostgres, SqlOutcome
from cyberlab.runtimes.storage import SQL_SECONDS, check_row_count


class _Connection(native.Connection):  # type: ignore[misc]
    changed = 0

    def handle_COMMAND_COMPLETE(self, data: bytes, context: Any) -> None:
        """Count the rows that statements changed, since pg8000 also counts those that they read."""
        if data.startswith((b"INSERT ", b"UPDATE ", b"DELETE ", b"MERGE ")):
            self.changed += int(data[:-1].split()[-1])
        super().handle_COMMAND_COMPLETE(data, context)

    def handle_ROW_DESCRIPTION(self, data: bytes, context: Any) -> None:
        """Forget the rows of earlier statements, to which pg8000 would append."""
        context.rows = None
        super().handle_ROW_DESCRIPTION(data, context)


def query(call: QueryPostgres, host: str, port: int) -> SqlOutcome:
    """Several statements in one query are one transaction."""
    login = {"password": call.password, "database": call.database, "ssl_context": False}
    try:
        with closing(_Connection(call.user, host, port=port, timeout=SQL_SECONDS, **login)) as db:
            if call.params:
                style = "named" if isinstance(call.params, dict) else "qmark"
                done = db.execute_unnamed(*dbapi.convert_paramstyle(style, call.query, call.params))
            else:
                done = db.execute_simple(call.query)
    except (native.Error, OSError) as error:
        said = error.args[0].get("M") if error.args and isinstance(error.args[0], dict) else error
        return SqlOutcome(None, 0, f"PostgreSQL: {said}")
    except KeyError as name:
        return SqlOutcome(None, 0, f"`params` has no {name}")
    names, rows = [column["name"] for column in done.columns or ()], done.rows or ()
    check_row_count(len(rows))
    return SqlOutcome([dict(zip(names, map(_plain, row), strict=True)) for row in rows], db.changed, None)


def _plain(value: object) -> Json:
    """Return a value as JSON: a decimal as a number, bytes as text, and a time in ISO 8601."""
    if isinstance(value, Decimal) and value.is_finite():
        return int(value) if value == value.to_integral_value() and abs(value) < 1 << 63 else float(value)
    if isinstance(value, bytes):
        return value.decode(errors="backslashreplace")
    return msgspec.to_builtins(value, enc_hook=str)
