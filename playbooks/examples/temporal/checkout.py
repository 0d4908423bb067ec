"""A checkout on Temporal: `checkout.py work` runs the worker, and `checkout.py order ORDER` starts one."""

import asyncio
import os
import sys
from contextlib import suppress
from datetime import timedelta

import grpc
from google.protobuf.wrappers_pb2 import StringValue
from temporalio import activity, workflow
from temporalio.client import Client
from temporalio.common import WorkflowIDReusePolicy
from temporalio.exceptions import WorkflowAlreadyStartedError
from temporalio.worker import UnsandboxedWorkflowRunner, Worker

QUEUE = "checkout"
TIMEOUT = timedelta(seconds=2)


@activity.defn
async def charge(order: str) -> None:
    # The bug: when the ledger's reply is lost, the activity fails and Temporal runs it again.
    # The fix lets the ledger see that it is a repeat.
    metadata = [("idempotency-key", order)] if os.environ["FIXED"] == "yes" else []
    async with grpc.aio.insecure_channel(os.environ["LEDGER"]) as ledger:
        call = ledger.unary_unary("/shop.Ledger/Charge", StringValue.SerializeToString)
        await call(StringValue(value=order), metadata=metadata, timeout=1)


@workflow.defn
class Checkout:
    @workflow.run
    async def run(self, order: str) -> None:
        await workflow.execute_activity(charge, order, start_to_close_timeout=TIMEOUT)


async def work():
    temporal = await Client.connect(os.environ["TEMPORAL"])
    await Worker(
        temporal,
        task_queue=QUEUE,
        workflows=[Checkout],
        activities=[charge],
        workflow_runner=UnsandboxedWorkflowRunner(),
        sticky_queue_schedule_to_start_timeout=TIMEOUT,
    ).run()


async def order(name):
    temporal = await Client.connect(os.environ["TEMPORAL"])
    once = WorkflowIDReusePolicy.REJECT_DUPLICATE
    with suppress(WorkflowAlreadyStartedError):
        await temporal.start_workflow(
            Checkout.run, name, id=name, task_queue=QUEUE, id_reuse_policy=once, task_timeout=TIMEOUT
        )


if __name__ == "__main__":
    asyncio.run({"work": work, "order": order}[sys.argv[1]](*sys.argv[2:]))
