"""Stock clients at work: `clients.py NAME URL`. Each prints what it saw."""

import sys
from contextlib import suppress
from urllib.parse import urlsplit


def psycopg_tour(url):
    import psycopg

    with psycopg.connect(url, autocommit=True) as db, psycopg.connect(url, autocommit=True) as listener:
        listener.execute("LISTEN news")
        with db.pipeline():
            db.cursor().executemany("INSERT INTO t VALUES (%s)", [[1], [2]])
        with db.cursor().copy("COPY t FROM STDIN") as copy:
            copy.write_row([3])
        with suppress(psycopg.errors.UniqueViolation), db.transaction():
            db.execute("INSERT INTO t VALUES (%s)", [3], prepare=True)
        db.execute("NOTIFY news, 'done'")
        (news,) = listener.notifies(stop_after=1)
        print(news.payload, len(db.execute("SELECT * FROM t, generate_series(1, 20000)").fetchall()))


def pg8000_tour(url):
    import pg8000.native

    db = pg8000.native.Connection("lab", "127.0.0.1", port=urlsplit(url).port)
    db.run("INSERT INTO t VALUES (:n)", n=4)
    db.run("COPY t FROM STDIN", stream=["5\n"])
    with suppress(pg8000.native.DatabaseError):
        db.run("UPDATE t SET n = :n", n=1)
    print(db.run("SELECT sum(n) FROM t WHERE n > :n", n=3))


def commit(url):
    import psycopg

    try:
        with psycopg.connect(url) as db:
            db.execute("INSERT INTO t VALUES (1)")
    except psycopg.Error as error:
        print(type(error).__name__)


def insert_until_done(url):
    import psycopg

    for _ in range(3):
        with suppress(psycopg.OperationalError):
            with psycopg.connect(url) as db:
                db.execute("INSERT INTO t VALUES (1) ON CONFLICT DO NOTHING")
            return


def redis_tour(url, protocol):
    import redis

    db = redis.Redis.from_url(url, protocol=int(protocol), decode_responses=True)
    news = db.pubsub(ignore_subscribe_messages=True)
    news.subscribe("news")
    news.get_message(timeout=10)
    counted = db.pipeline().delete("n").incr("n").incr("n").execute()[-1]
    nothing = db.brpop("jobs", 0.01)
    db.pipeline(transaction=False).lpush("jobs", "a").publish("news", "b").execute()
    print(counted, nothing, db.brpop("jobs", 10)[1], next(news.listen())["data"])


def transact(url):
    import redis

    db = redis.Redis.from_url(url, retry=redis.retry.Retry(redis.backoff.NoBackoff(), 0))
    try:
        db.pipeline().incr("n").incr("m").execute()
    except redis.RedisError as error:
        print(type(error).__name__)


def credit(url, once=False):
    import redis

    db = redis.Redis.from_url(url, retry=redis.retry.Retry(redis.backoff.NoBackoff(), 3))
    db.sadd("credits", "order-1") if once else db.lpush("credits", "order-1")


def mysql(url, *statements):
    import pymysql

    try:
        with pymysql.connect(
            host="127.0.0.1", port=urlsplit(url).port, ssl_disabled=True, autocommit=True
        ) as db:
            for statement in statements:
                (cursor := db.cursor()).execute(statement)
            print(cursor.fetchall())
    except pymysql.OperationalError as error:
        print(error.args[0])


if __name__ == "__main__":
    globals()[sys.argv[1]](*sys.argv[2:])
