"""A service that works on its disk while it is still being imported."""

import os
import signal
from pathlib import Path

if "IS_A_SERVICE" in os.environ:
    Path("new").write_text("new")
    Path("new").rename("kept")


def main():
    signal.pause()
