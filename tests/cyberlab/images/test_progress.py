import os
import subprocess
import sys

BUILD = """
from cyberlab.lab.images.progress import step

with step("Building"):
    print("built")
"""


def test_a_build_goes_on_when_nobody_reads_its_progress():
    unread, closed = os.pipe()
    os.close(unread)

    ran = subprocess.run([sys.executable, "-c", BUILD], stdout=subprocess.PIPE, stderr=closed, timeout=60)
    os.close(closed)

    assert ran.stdout == b"built\n"
