"""A wallet on Flask and PostgreSQL."""

import os

import psycopg
from flask import Flask

api = Flask(__name__)


@api.post("/deposits/<int:amount>")
def deposit(amount):
    # The bug: two deposits can both read the old balance. The fix locks the row.
    lock = " FOR UPDATE" if os.environ["FIXED"] == "yes" else ""
    with psycopg.connect(os.environ["DATABASE_URL"]) as db:
        (balance,) = db.execute("SELECT balance FROM wallet" + lock).fetchone()
        db.execute("UPDATE wallet SET balance = %s", [balance + amount])
    return {"balance": balance + amount}
