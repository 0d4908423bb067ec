"""What well-known programs do on a timer or as they start. No protocol says that, so it is known by name.

Routine traffic is recorded, but no schedule names it and it ends no quiet spell. A poll is recorded only if it
brings work, as something that the callee pushed.
"""

import re


def _any_of(*patterns: str) -> re.Pattern[str]:
    return re.compile("|".join(patterns), re.DOTALL)


REDIS = _any_of(
    # Celery: events, remote control, declaring queues, and looking for jobs whose worker died
    r"(QUEUED )?\w+ \S*(celeryev|celery\.pidbox|_kombu\.binding|unacked_mutex)",
    r"Z\w*RANGE\w* unacked_index|QUEUED LLEN ",
    # RQ: the records of workers, maintenance, and the heartbeats of a job
    r"(QUEUED )?\w+ rq:(worker|scheduler|clean_|suspended|groups|rl-keys|queues|pubsub|execution)",
    r"[LZ]\w*RANGE\w* rq:(finished|failed|wip|scheduled|deferred|ready|queue:\S+:intermediate)",
    r"(QUEUED )?(HSET rq:job:\S+ last_heartbeat|ZADD rq:wip:\S+ XX)",
)
"""Matches a command, its key, and the word after that. Inside a transaction, `QUEUED` comes first."""

SQL = _any_of(r"(?!.*(FOR UPDATE|operation_outputs))SELECT .*\bFROM dbos\.")
"""DBOS reads its queues, its schedules and the state of workflows again and again."""

SQL_POLL = _any_of(
    r"(?i:.*\bSKIP\s+LOCKED\b)",  # the usual way to take a job from a table
    r"SELECT .*\bFROM dbos\..*\bFOR UPDATE",
    r"(?!.*workflow_uuid = )UPDATE dbos\.workflow_status ",
)

AMQP_EXCHANGE = _any_of(r"celeryev\Z", r"(reply\.)?celery\.pidbox\Z")

GRPC = _any_of(
    r"Health/(Check|List|Watch)\Z|ServerReflection/",
    r"Lease/LeaseKeepAlive",  # etcd
    r"WorkflowService/(GetSystemInfo|DescribeNamespace|Record\w+Heartbeat|ShutdownWorker)",  # Temporal
)

GRPC_POLL = _any_of(r"WorkflowService/Poll\w+TaskQueue")
