from contextlib import closing
from datetime import timedelta
from types import SimpleNamespace

import pytest
from msgspec import to_builtins
from msgspec.structs import replace

from cyberguard import chain
from cyberguard.errors import Conflict
from cyberguard.gateway.guardian.context import Incident
from cyberguard.gateway.guardian.investigation import MetricSnapshot, fresh_snapshot
from cyberguard.gateway.records import Step, open_log
from tests.cyberguard.gateway.test_recovery import AT, KEPT, SEEN

SNAPSHOT = MetricSnapshot(target="shop/payments", template_sha256="bad", signal=SEEN.signal, taken_at=AT)


@pytest.fixture
def snapshot_at(tmp_path):
    with closing(open_log(tmp_path, chain.Key("key"))) as log:
        log.append(replace(KEPT, tool=Step.QUERY, collected_at=AT, source=to_builtins(SNAPSHOT)))

        def snapshot_at(age, signal=SEEN.signal):
            clock = SimpleNamespace(now=lambda: AT + timedelta(seconds=age))
            alert = SimpleNamespace(incident_id=KEPT.incident_id, opened_at=AT)
            return fresh_snapshot(SimpleNamespace(log=log, clock=clock), Incident(alert, signal))[1]

        yield snapshot_at


def test_a_query_can_be_acted_on_for_five_minutes(snapshot_at):
    assert snapshot_at(300) == SNAPSHOT


@pytest.mark.parametrize(
    ("age", "at_least"), [(301, 0.95), (-1, 0.95), (0, 0.5)], ids=["old", "future", "other policy"]
)
def test_any_other_is_stale(snapshot_at, age, at_least):
    with pytest.raises(Conflict) as refused:
        snapshot_at(age, replace(SEEN.signal, at_least=at_least))
    assert refused.value.code == "stale_evidence"
