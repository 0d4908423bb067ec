from collections import Counter

import pytest

from cyberlab.explore.retries import Retries
from cyberlab.model import events
from cyberlab.model.history import History
from tests.cyberlab.written import request

LINKS = {1: "client->a", 2: "a->b"}


def history(*steps):
    """A number sends that exchange, and its negative returns it."""
    made = History()
    for step in steps:
        sent = events.Sent(0, abs(step), LINKS[abs(step)], 1, request("/", "POST"), counts=True)
        made.append(sent if step > 0 else events.Returned(0, -step, None))
    return made


@pytest.mark.parametrize(
    ("steps", "is_awaited"),
    [((1, 2, -2, -1), False), ((1, -1, 2, -2), True), ((1, 2, -1, -2), True), ((1, 2, -1), True)],
    ids=["inside the playbook's request", "after it", "begun inside it by chance", "never answered"],
)
def test_only_work_that_outlasts_the_playbooks_request_is_awaited(steps, is_awaited):
    retries = Retries(5)

    retries.learn((), history(*steps), None)
    retries.learn((), history(1, 2, -2, -1), None)

    assert retries.wait_for(()).expected == ({None: Counter({"a->b": 1})} if is_awaited else {})
