"""What expressions give, and that none keeps the runner for ever."""

from pathlib import Path
from random import Random

import pytest

from cyberlab.playbook import jinja
from cyberlab.playbook.source import Source, Where
from cyberlab.playbook.template import EvaluationError, Template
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


WHERE = Where(Source(Path("play.yaml"), b""), 1)
NAMES = ["a", "b", "v0", "v1", "range", "namespace", "loop", "true", "None", "self", "in", "if", "not_", "gone"]
SCOPE = {
    name: {"x": {"x": name, "items": 1}, "rows": [name, {"x": 0}], "items": None}
    for name in NAMES
    if name != "gone"
}


def outcome(render):
    try:
        return render()
    except Invalid as error:
        return str(error)
    except EvaluationError as error:
        return error.problem


def test_a_template_that_only_looks_values_up_gives_what_jinja_would():
    random = Random(12)

    def piece():
        if random.random() < 0.3:
            return random.choice(["/", " a ", "}", "}}", "\r\n", "\n", "é", "v0", "{", "{# a #}", "%}"])
        keys = random.choices(
            [".x", ".x", ".rows", ".0", ".1", ".items", ".gone", ".__class__"], k=random.randint(0, 3)
        )
        before, after = random.choice(["{{", "{{ "]), random.choice(["}}", " }}"])
        return "".join([before, random.choice(NAMES), *keys, after])

    for _ in range(600):
        text = "".join(piece() for _ in range(random.randint(1, 3)))
        compiled = outcome(lambda text=text: jinja.compile_text(text, bare=False)(SCOPE))

        assert outcome(lambda text=text: Template(text, WHERE).render(SCOPE)) == compiled, text


@pytest.mark.parametrize(
    ("text", "scope", "value"),
    [
        ("{{ namespace }}/{{ range }}/{{ loop }}", {"namespace": "a", "range": "b", "loop": "c"}, "a/b/c"),
        ("{{ namespace | default('shop') }}", {}, "shop"),
        ("{{ range is defined }}", {}, False),
        ("{{ range(2) }}", {"range": "5m"}, [0, 1]),
        ("{% set n = namespace(v=1) %}{{ n.v }}", {}, "1"),
        ("{% for x in 'ab' %}{{ loop.index }}{% endfor %}{{ loop }}", {"loop": "!"}, "12!"),
        ("{% for item in item.rows %}{{ item }}{% endfor %}", {"item": {"rows": [1, 2]}}, "12"),
        ("1\r\n{{ x }}", {"x": "a"}, "1\r\na"),
        ("1\r\n{{ x | lower }}", {"x": "a"}, "1\r\na"),
    ],
)
def test_names_and_line_ends_mean_what_they_say(text, scope, value):
    assert Template(text, WHERE).render(scope) == value
