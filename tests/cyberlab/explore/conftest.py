import os
import subprocess
import sys

import pytest


@pytest.fixture
def busy_cores():
    spinners = [subprocess.Popen([sys.executable, "-c", "while True: pass"]) for _ in range(os.cpu_count())]
    yield
    for spinner in spinners:
        spinner.kill()
        spinner.wait()
