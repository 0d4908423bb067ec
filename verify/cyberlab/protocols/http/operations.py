"""Names a request by the call that it carries, for APIs whose calls share one path: AWS, JSON-RPC and GraphQL.

A request counts as a read only if its method says so and it carries no call, or if its call says so.
"""

import json
import re
from collections.abc import Mapping
from typing import NamedTuple
from urllib.parse import parse_qsl

from msgspec import structs

from cyberlab.model.messages import Field, Message
from cyberlab.protocols.http import graphql

_READ_METHODS = frozenset({"GET", "HEAD", "OPTIONS", "TRACE"})
_AWS_READ = re.compile(r"(Batch|Transact)?(Describe|Get|List)[A-Z]\w*|Query|Scan")
_AWS_VERSION = re.compile(r"\d{4}-\d\d-\d\d")
_GRAPHQL_KEYS = frozenset({"query", "operationName", "variables", "extensions", "id", "documentId"})
_MAY_BE_A_CALL = re.compile(rb'"(method|query|operationName)"')
_NAME = re.compile(r"[\w$@./:-]{1,128}")
_LONGEST_BATCH_NAME = 512


class Operation(NamedTuple):
    name: str
    writes: bool


def named(request: Message) -> tuple[Message, bool]:
    """Return a request under the name of its call, if it has one, and say whether it writes."""
    writes = request.fields["method"] not in _READ_METHODS
    headers, query = _single(request.fields["headers"]), _single(request.fields["query"])
    if not (request.body or query or "x-amz-target" in headers):
        return request, writes
    call = _aws_target(headers) or _aws_action(query) or _graphql(query, writes) or _in_body(request, headers)
    return (structs.replace(request, operation=call.name), call.writes) if call else (request, writes)


def _in_body(request: Message, headers: Mapping[str, str]) -> Operation | None:
    body, kind = request.body, headers.get("content-type", "").partition(";")[0].strip().lower()
    if kind == "application/graphql":
        return _graphql({"query": body.decode(errors="replace")})
    if kind == "application/x-www-form-urlencoded" and b"Action=" in body:
        return _aws_action(dict(parse_qsl(body.decode(errors="replace"))))
    if not _MAY_BE_A_CALL.search(body):
        return None
    try:
        data = json.loads(body, strict=False)
    except (ValueError, RecursionError):
        return None
    calls = (each for each in (data if isinstance(data, list) else [data]) if isinstance(each, dict))
    return _batch([_json_rpc(each) or _graphql(each) for each in calls])


def _batch(calls: list[Operation | None]) -> Operation | None:
    """A batch has each of its names once, in an order that does not depend on the client's."""
    name = ",".join(sorted({call.name for call in calls if call}))
    writes = any(call is None or call.writes for call in calls)
    return Operation(name, writes) if 0 < len(name) <= _LONGEST_BATCH_NAME else None


def _aws_target(headers: Mapping[str, str]) -> Operation | None:
    return _aws(headers["x-amz-target"].rpartition(".")[2]) if "x-amz-target" in headers else None


def _aws_action(parameters: Mapping[str, str]) -> Operation | None:
    """The API's version tells it from any other form with an `Action`."""
    is_aws = "Action" in parameters and _AWS_VERSION.fullmatch(parameters.get("Version", ""))
    return _aws(parameters["Action"]) if is_aws else None


def _aws(action: str) -> Operation | None:
    return Operation(action, not _AWS_READ.fullmatch(action)) if _name(action) else None


def _json_rpc(call: Mapping[str, object]) -> Operation | None:
    """Version 1 has no `jsonrpc`. Nothing says whether a method writes, so each one may."""
    is_json_rpc = "jsonrpc" in call or call.keys() == {"method", "params", "id"}
    if not (is_json_rpc and (method := _name(call.get("method")))):
        return None
    params = call.get("params")
    tool = _name(params.get("name")) if method == "tools/call" and isinstance(params, dict) else None
    return Operation(f"{method} {tool}" if tool else method, writes=True)


def _graphql(call: Mapping[str, object], may_write: bool = True) -> Operation | None:
    """A persisted operation comes without its text, so `may_write` stands for what that would say."""
    if not call or not call.keys() <= _GRAPHQL_KEYS:
        return None
    document, chosen = call.get("query"), _name(call.get("operationName"))
    if not isinstance(document, str):
        return Operation(chosen, may_write) if chosen and len(call) > 1 else None
    found = graphql.operations(document)
    if len(found) > 1:
        found = [each for each in found if each.name == chosen]
    if len(found) != 1 or not (name := _name(found[0].name)):
        return None
    return Operation(name, found[0].kind == "mutation")


def _name(value: object) -> str | None:
    """Refuse what would read as a pattern in `match`, or could not be shown on one line."""
    return value if isinstance(value, str) and _NAME.fullmatch(value) else None


def _single(pairs: Field) -> dict[str, str]:
    return {k: v for k, v in pairs.items() if isinstance(v, str)} if isinstance(pairs, dict) else {}
