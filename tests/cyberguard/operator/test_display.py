import click
from msgspec.structs import replace

from cyberguard.operator.display import describe
from tests.cyberguard.gateway.test_recovery import ACTION, APPROVED


def shown(changes):
    binding = replace(ACTION.proposal.binding, request=APPROVED | {"changes": changes})
    text = click.unstyle(describe(replace(ACTION, proposal=replace(ACTION.proposal, binding=binding))))
    assert binding.request["changes"] == changes
    return text


def test_a_difference_keeps_types_and_cannot_forge_a_line():
    changes = [
        {"path": "spec.port", "before": "80", "after": 80},
        {"path": "metadata.note\n    + x", "before": "a\n+ b\x1b", "after": None},
        {"path": "spec.args", "before": None, "after": [False]},
    ]
    assert shown(changes).partition("Changes to the Pod template\n")[2].splitlines() == [
        "  @ spec.port",
        '    - "80"',
        "    + 80",
        "  @ metadata.note",
        "  @     + x",
        '    - "a\\n+ b\\u001b"',
        "  @ spec.args",
        "    + [",
        "    +   false",
        "    + ]",
    ]


def test_a_long_value_is_wrapped_without_loss(monkeypatch):
    monkeypatch.setenv("COLUMNS", "40")
    value = "two  spaces " * 20
    lines = shown([{"path": "p", "before": None, "after": value}]).partition("  @ p\n")[2].splitlines()
    assert max(map(len, lines)) <= 40
    assert "".join(line.removeprefix("    + ") for line in lines) == f'"{value}"'


def test_caveats_come_last_and_cannot_forge_a_line():
    binding = replace(ACTION.proposal.binding, request=APPROVED | {"caveats": ["One.", "Two.\nState\x1b"]})
    text = click.unstyle(describe(replace(ACTION, proposal=replace(ACTION.proposal, binding=binding))))
    assert text.endswith("What this will not fix\n  ! One.\n  ! Two.\n  ! State\\x1b\n")


def test_changes_of_another_shape_are_still_shown():
    assert "surprise" in shown([{"path": "p", "before": 1, "after": 2, "also": "surprise"}])
