"""A shop on Flask, PostgreSQL and Celery. The API stores an order, and a worker charges for it."""

import os
import threading
import time
from contextlib import suppress

import psycopg
import requests
from celery import Celery, signals
from flask import Flask, request

DATABASE_URL = os.environ["DATABASE_URL"]

api = Flask(__name__)
queue = Celery("shop", broker=os.environ["BROKER_URL"])


@api.get("/health")
def health():
    return "ok"


@api.post("/orders")
def place_order():
    order = request.json["id"]
    with psycopg.connect(DATABASE_URL) as db:
        is_new = db.execute("INSERT INTO orders (id) VALUES (%s) ON CONFLICT DO NOTHING", [order]).rowcount
    # The bug: the order is committed, and only then queued. If that fails, a retry finds nothing new to queue.
    if is_new:
        charge.delay(order)
    return {"id": order}, 202


@queue.task
def charge(order):
    url = os.environ["BANK_URL"] + "/charges"
    requests.post(url, json={"order": order}, headers={"Idempotency-Key": order}, timeout=3).raise_for_status()
    with psycopg.connect(DATABASE_URL, autocommit=True) as db:
        db.execute("UPDATE orders SET state = 'paid' WHERE id = %s", [order])


def sweep():
    """The fix: find the unpaid orders in the table, so that a lost message only delays a charge."""
    overdue = """
        UPDATE orders SET due = now() + '1 s'
        WHERE id IN (SELECT id FROM orders WHERE state = 'new' AND due < now() FOR UPDATE SKIP LOCKED)
        RETURNING id
    """
    while True:
        with suppress(psycopg.Error, requests.RequestException):
            with psycopg.connect(DATABASE_URL, autocommit=True) as db:
                orders = db.execute(overdue).fetchall()
            for (order,) in orders:
                charge(order)
        time.sleep(0.25)


@signals.worker_ready.connect
def start_sweeping(**_):
    if os.environ.get("FIXED") == "yes":
        threading.Thread(target=sweep, daemon=True).start()
