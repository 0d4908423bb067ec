"""No expression keeps the runner for ever."""

import pytest

from cyberlab.playbook import jinja
from cyberlab.playbook.values import Invalid


@pytest.mark.parametrize(
    "template",
    [
        "{% for a in range(99999) %}{% for b in range(99999) %}{% endfor %}{% endfor %}",
        "{{ ('a' * 64) is match('(a+)+b') }}",
    ],
)
def test_one_that_would_never_end_is_stopped(template, monkeypatch):
    monkeypatch.setattr(jinja, "MAX_SECONDS", 0.05)

    with pytest.raises(Invalid, match="took over the limit"):
        jinja.compile_text(template, bare=False)({})
