"""Two AMQP libraries as clients of RabbitMQ: `rabbit.py NAME URL`. Each prints what it saw."""

import asyncio
import sys

import pika


def channel(url):
    opened = pika.BlockingConnection(pika.URLParameters(url)).channel()
    opened.queue_declare("jobs", durable=True)
    return opened


def publish(url, *bodies):
    jobs = channel(url)
    jobs.confirm_delivery()
    for body in bodies:
        jobs.basic_publish("", "jobs", body, pika.BasicProperties(delivery_mode=2, headers={"try": 1}))
    print("confirmed")


def consume(url):
    jobs = channel(url)
    jobs.basic_qos(prefetch_count=1)
    delivery, _, body = next(jobs.consume("jobs"))
    print(body.decode(), delivery.redelivered)
    jobs.basic_ack(delivery.delivery_tag)
    jobs.queue_declare("jobs", passive=True)


def drain(url):
    jobs = channel(url)
    print(*iter(lambda: (jobs.basic_get("jobs", auto_ack=True)[2] or b"").decode(), ""))


def pika_tour(url):
    jobs = channel(url)
    jobs.tx_select()
    jobs.basic_publish("", "jobs", "x" * 300_000)
    jobs.tx_commit()
    print(len(jobs.basic_get("jobs", auto_ack=True)[2]), jobs.basic_get("jobs")[2])
    jobs.queue_delete("jobs")
    jobs.queue_purge("missing")


def aio_pika_tour(url):
    import aio_pika

    async def tour():
        async with await aio_pika.connect(url) as connection:
            one, other = await connection.channel(on_return_raises=True), await connection.channel()
            queue = await other.declare_queue("jobs", durable=True)
            publish = one.default_exchange.publish
            await asyncio.gather(*(publish(aio_pika.Message(b'{"n": %d}' % n), "jobs") for n in range(20)))
            (returned,) = await asyncio.gather(
                publish(aio_pika.Message(b""), "nowhere"), return_exceptions=True
            )
            async with queue.iterator() as messages:
                taken = [await anext(messages) for _ in range(20)]
                await taken[-1].ack(multiple=True)
            print(type(returned).__name__, len(taken))

    asyncio.run(tour())


if __name__ == "__main__":
    try:
        globals()[sys.argv[1]](*sys.argv[2:])
    except pika.exceptions.AMQPError as error:
        print(type(error).__name__)
