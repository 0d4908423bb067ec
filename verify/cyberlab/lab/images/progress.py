"""What a build shows: a line for each step, and on a terminal the step's latest output."""

import atexit
import time
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext

from cyberlab.model.errors import CouldNotRun

Say = Callable[[str], None]


class StepFailed(CouldNotRun):
    def __init__(self, problem: str, hint: str = "") -> None:
        super().__init__(problem)
        self.hint = hint


@contextmanager
def step(title: str) -> Iterator[Say]:
    """Yield a function that takes the step's output. The last lines are shown if it raises `StepFailed`."""
    from rich.console import Console
    from rich.text import Text

    class PipeSafeConsole(Console):
        def on_broken_pipe(self) -> None:
            """Go on in silence. Rich would exit, and so leave whoever awaits the build waiting."""
            self.quiet = True

    console, started = PipeSafeConsole(stderr=True, highlight=False, markup=False), time.monotonic()
    tail: deque[str] = deque(maxlen=20)
    status = console.status(title) if console.is_terminal else None

    def say(output: str) -> None:
        tail.extend(line.rstrip() for line in Text.from_ansi(output).plain.splitlines() if line.strip())
        if status and tail:
            status.update(
                Text.assemble(title, (f"  {tail[-1]}"[: max(console.width - len(title) - 3, 0)], "dim"))
            )

    if status:
        atexit.register(console.show_cursor)  # an interrupted run abandons its build
    else:
        console.print(f"{title} ...", soft_wrap=True)
    try:
        with status or nullcontext():
            yield say
    except StepFailed as failure:
        lines = [str(failure), *(f"  {line}" for line in tail), failure.hint]
        raise CouldNotRun("\n".join(lines).strip()) from None
    console.print(f"{title}: done in {time.monotonic() - started:.1f} s", soft_wrap=True)
