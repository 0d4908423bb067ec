"""Billing over RabbitMQ: `billing.py publish ORDER`, and `billing.py consume`."""

import os
import sys
import time
from contextlib import suppress

import pika
import requests

QUEUE = "orders"


def connect():
    channel = pika.BlockingConnection(pika.URLParameters(os.environ["BROKER_URL"])).channel()
    channel.queue_declare(QUEUE, durable=True)
    return channel


def publish(order):
    channel = connect()
    channel.confirm_delivery()
    channel.basic_publish("", QUEUE, order, pika.BasicProperties(delivery_mode=pika.DeliveryMode.Persistent))


def charge(order):
    # The bug: a message whose acknowledgement is lost comes again.
    # The fix lets the bank see that it is a repeat.
    headers = {"Idempotency-Key": order} if os.environ["FIXED"] == "yes" else {}
    requests.post(os.environ["BANK_URL"] + "/charges", order, headers=headers, timeout=3).raise_for_status()


def consume():
    while True:
        with suppress(pika.exceptions.AMQPError):
            channel = connect()
            channel.basic_qos(prefetch_count=1)
            for delivery, _, body in channel.consume(QUEUE):
                try:
                    charge(body.decode())
                except requests.RequestException:
                    time.sleep(0.5)
                    channel.basic_nack(delivery.delivery_tag)
                else:
                    channel.basic_ack(delivery.delivery_tag)
        time.sleep(0.2)


if __name__ == "__main__":
    {"publish": publish, "consume": consume}[sys.argv[1]](*sys.argv[2:])
