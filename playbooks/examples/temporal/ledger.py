"""A gRPC service that records each charge, and carries out a repeated `idempotency-key` once."""

import os
import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import grpc
from google.protobuf.wrappers_pb2 import StringValue


def execute(statement, *values):
    with closing(sqlite3.connect("ledger.db", isolation_level=None)) as db:
        db.execute(statement, values)


def charge(order, context):
    key = dict(context.invocation_metadata()).get("idempotency-key")
    execute("INSERT OR IGNORE INTO charges VALUES (?, ?)", order.value, key)
    return b""


execute("CREATE TABLE IF NOT EXISTS charges (order_id TEXT, key TEXT UNIQUE)")
methods = {"Charge": grpc.unary_unary_rpc_method_handler(charge, StringValue.FromString)}
server = grpc.server(ThreadPoolExecutor(), [grpc.method_handlers_generic_handler("shop.Ledger", methods)])
server.add_insecure_port(f"127.0.0.1:{os.environ['PORT']}")
server.start()
server.wait_for_termination()
