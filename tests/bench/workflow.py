"""Propose, approve and execute with every write synced, against DBOS's three-step workflow.

Both disable real accounts at the same identity service. Our callers come over HTTP; DBOS's are threads in its
own process.
"""

from itertools import count
from pathlib import Path

from tests.bench.load import CALLERS, disable_accounts
from tests.bench.measure import Row, interleaved, peer, run, timed
from tests.cyberguard.services import SECRET, Services

EACH_ROUND = 600


def rows(folder):
    with Services(folder) as services:
        services.start("identity", options=["--extra-accounts", "20000"])
        services.start("executor", ALLOWLIST="disable_account:user-*")
        our_accounts, their_accounts = count(1), count(10_000, EACH_ROUND + 1)

        def dbos():
            script = Path(__file__).with_name("dbos_workflow.py")
            target = [services.port["identity"], SECRET["LAB_ADMIN_TOKEN"]]
            work = [next(their_accounts), EACH_ROUND, CALLERS]
            return float(run(peer("dbos") / "python", "-P", script, folder, *target, *work).split()[-1])

        ours = timed(lambda: disable_accounts(services, our_accounts, EACH_ROUND))
        times = interleaved({"ours": ours, "dbos": dbos}, rounds=5)
    rates = ", ".join(f"{EACH_ROUND / seconds:.0f}/s" for seconds in times.values())
    yield Row(
        f"Propose, approve, execute; {CALLERS} callers, against DBOS", rates, times["dbos"] / times["ours"], 2
    )
