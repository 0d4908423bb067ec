"""Sorts violations by what went wrong in their runs. Pure."""

from cyberlab.explore.baseline import Baseline
from cyberlab.explore.openings import named_exchanges
from cyberlab.explore.trial import Trial


def cause_of(trial: Trial, baseline: Baseline) -> str:
    """Violations that have one cause and break the same invariants are shown as one finding."""
    exchanges = named_exchanges(trial.result.history)
    places = zip(exchanges, baseline.names.places(exchanges), strict=True)
    return next((f"A fault at {at.link} {at.operation}" for each, at in places if each.fault), "")
