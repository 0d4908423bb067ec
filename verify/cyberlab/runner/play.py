"""Runs one play on its lab, from the start of the services to their end."""

import asyncio
import traceback
from collections.abc import Awaitable, Callable
from contextlib import suppress
from datetime import UTC, datetime

from cyberlab.model.errors import Stop
from cyberlab.model.messages import Unread
from cyberlab.model.verdict import Verdict
from cyberlab.rpc.calls import Close
from cyberlab.runner import outside
from cyberlab.runner.phases import Phases
from cyberlab.runner.result import Evidence, Finding, Result
from cyberlab.runner.retries import RetryWait
from cyberlab.runner.session import Session
from cyberlab.runner.tasks import Halt, Observer


async def perform(
    session: Session,
    observer: Observer,
    *,
    collect: Callable[[Session], Awaitable[Evidence]] | None = None,
    wait: RetryWait | None = None,
    leave_open: bool = False,
) -> Result:
    """Run the play. However it ends, `collect` is called, and then the lab is closed unless `leave_open`.

    A cancellation ends the play as inconclusive, and is not passed on.
    """
    started_at = datetime.now(UTC)
    phases = Phases(session, observer, wait or RetryWait(session.play.retry_wait))
    doubts = phases.doubts
    try:
        await session.open()
        await phases.run()
    except Halt:
        pass
    except (Stop, Unread) as error:
        doubts.append(str(error))
    except asyncio.CancelledError:
        doubts.append("the run was interrupted")
    except Exception:
        doubts.append(f"a bug in the runner:\n{traceback.format_exc()}")

    async def finish() -> Evidence:
        phases.retries.close()
        session.begin("evidence")
        try:
            return await collect(session) if collect else Evidence()
        finally:
            try:
                if not leave_open:
                    await session.call(Close())
            except Stop as error:
                doubts.append(f"the clean-up failed: {error}")

    finishing = asyncio.create_task(finish())
    while not finishing.done():
        with suppress(asyncio.CancelledError):
            await asyncio.wait([finishing])
    evidence, history, mask = finishing.result(), session.history, session.masker.text
    doubts += filter(None, [history.overflow])
    doubts += outside.doubts(history, session.play.entry.explore.ignore)
    findings = [*(Finding(Verdict.INCONCLUSIVE, doubt) for doubt in doubts), *evidence.findings]
    return Result(
        play=session.play,
        uuid=session.uuid,
        history=history,
        masker=session.masker,
        findings=tuple(dict.fromkeys(Finding(verdict, mask(reason)) for verdict, reason in findings)),
        evidence=evidence,
        started_at=started_at,
        seconds=session.now(),
        ran_on=session.connection.facts,
        tags=tuple(sorted(phases.tags or ())),
        links=frozenset(session.links),
        direct=frozenset(session.direct.links),
        unsettled=phases.unsettled and mask(phases.unsettled),
        longest_silence=phases.retries.longest_silence,
    )
