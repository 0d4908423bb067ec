"""AMQP on a link: RabbitMQ, under pika and aio-pika. One broker serves all of it, since it is slow to start."""

import shutil
from collections import Counter
from functools import partial

import pytest

from tests.cyberlab.stores import plays
from tests.cyberlab.stores.plays import LINK, fault, passes
from tests.support import lacking

pytestmark = pytest.mark.slow

client = partial(plays.client, script="rabbit.py")
PUBLISH = "basic.publish jobs"


def queued(bodies):
    return client("drain", url="{{ services.db.url }}", prints=bodies)


def test_two_clients_are_read_and_each_fault_leaves_the_broker_as_it_says(project):
    if not shutil.which("rabbitmq-server", path="/usr/sbin") and not shutil.which("rabbitmq-server"):
        lacking("RabbitMQ is not installed")
    seen = passes(
        project,
        {"services": {"db": {"use": "rabbitmq"}}},
        client("pika_tour", prints="300000 None\nChannelClosedByBroker"),
        client("aio_pika_tour", prints="PublishError 20"),
        {"assert": {"that": f"exchanges('{LINK}', operation='basic.deliver *')[7].reply.json == {{'n': 7}}"}},
        *(fault("drop_request", PUBLISH), client("publish", "a", prints="StreamLostError")),
        *(fault("respond", PUBLISH), client("publish", "b", prints="ConnectionClosedByBroker")),
        *(fault("late", PUBLISH, id="slow"), client("publish", "c", prints="StreamLostError"), queued("")),
        {"fault": {"release": "slow"}},
        *(fault("drop_response", PUBLISH), client("publish", "d", prints="StreamLostError")),
        *(fault("drop_request", "basic.ack"), client("consume", prints="c False\nStreamLostError")),
        client("consume", prints="c True"),
        *(fault("drop_response", "basic.get jobs"), client("drain", prints="StreamLostError"), queued("")),
    )

    assert seen[:5] == [
        (PUBLISH, None),
        ("tx.commit", "tx.commit-ok"),
        ("basic.get jobs", "basic.get-ok"),
        ("queue.delete jobs", "queue.delete-ok"),
        ("queue.purge missing", "channel.close"),
    ]
    assert Counter(seen[5:48]) == {
        (PUBLISH, "basic.ack"): 20,
        ("basic.publish nowhere", "basic.ack"): 1,
        ("basic.return nowhere", "basic.return"): 1,
        ("basic.deliver jobs", "basic.deliver"): 20,
        ("basic.ack", None): 1,
    }
