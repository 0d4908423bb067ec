"""Why there is no report. Whatever merely leaves the matter open is a `CouldNotRun`."""

from cyberlab.model.errors import Stop


class Disproved(Stop):
    """A part failed, or the report would give something away."""

    exit_code = 1
