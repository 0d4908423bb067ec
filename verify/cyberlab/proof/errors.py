"""A failed proof raises `Disproved`. An inconclusive one raises `CouldNotRun`."""

from cyberlab.model.errors import Stop


class Disproved(Stop):
    """A part failed, or the report would disclose something."""

    exit_code = 1
