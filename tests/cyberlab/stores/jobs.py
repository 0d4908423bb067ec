"""One job on RQ or DBOS, as their guides have it: `jobs.py NAME`. The job posts to $BANK_URL."""

import os
import sys
import threading
from pathlib import Path
from urllib.request import urlopen


def charge(order):
    urlopen(os.environ["BANK_URL"] + "/charges", order.encode())


def rq_enqueue(url):
    import redis
    import rq

    rq.Queue(connection=redis.Redis.from_url(url)).enqueue("jobs.charge", "order-1")


def dbos_work(url):
    from dbos import DBOS

    DBOS(config={"name": "shop", "system_database_url": url})
    step = DBOS.step()(charge)

    @DBOS.workflow(name="checkout")
    def checkout(order):
        step(order)

    DBOS.launch()
    DBOS.register_queue("orders")
    Path("ready").touch()
    threading.Event().wait()


def dbos_enqueue(url):
    from dbos import DBOSClient

    options = {"queue_name": "orders", "workflow_name": "checkout", "workflow_id": "order-1"}
    DBOSClient(system_database_url=url).enqueue(options, "order-1").get_result()


if __name__ == "__main__":
    globals()[sys.argv[1]](*sys.argv[2:])
