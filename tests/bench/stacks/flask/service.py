"""One of ten Flask services. It notes an order once, and passes it on to those below it."""

import os

import requests
from flask import Flask, request

app = Flask(__name__)
orders = set()


@app.post("/orders")
def place():
    orders.add(request.json["id"])
    for url in os.environ["BELOW"].split():
        requests.post(f"{url}/orders", json=request.json, timeout=5).raise_for_status()
    return {}, 201


@app.get("/orders")
def listed():
    return sorted(orders)


@app.delete("/orders")
def reset():
    orders.clear()
    return {}


app.run(port=int(os.environ["PORT"]))
