"""Credits an account for an order: `credits.py ORDER`."""

import os
import sys

import redis

order = sys.argv[1]
store = redis.Redis.from_url(os.environ["REDIS_URL"], retry=redis.retry.Retry(redis.backoff.NoBackoff(), 3))

if os.environ["FIXED"] == "yes":
    # A repeat of this script changes nothing.
    store.eval(
        "if redis.call('SADD', KEYS[2], ARGV[1]) == 1 then redis.call('INCR', KEYS[1]) end",
        2,
        "credits",
        "paid",
        order,
    )
else:
    # The bug: the client sends this again when its reply is lost.
    store.incr("credits")
