"""Measures work by counting, so that a busy machine changes nothing."""

import sys


def lines_run(function, *arguments):
    """Return how many lines of Python a call runs."""
    count, earlier = 0, sys.gettrace()

    def trace(frame, event, argument):
        nonlocal count
        count += 1
        return trace

    sys.settrace(trace)
    try:
        function(*arguments)
    finally:
        sys.settrace(earlier)
    return count
