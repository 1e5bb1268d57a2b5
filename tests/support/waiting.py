"""Waiting on a condition, so that no test depends on how fast the machine is."""

import inspect
import time

# Only a failing test waits this long, so it can be generous to a loaded machine.
TIMEOUT = 90


def wait_for(condition, what=None, timeout=TIMEOUT, every=0.1):
    """Calls `condition` until it returns something true, and returns that."""
    deadline = time.monotonic() + timeout
    while not (result := condition()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"Waited {timeout} s for {what or describe(condition)}")
        time.sleep(every)
    return result


def describe(condition):
    try:
        return inspect.getsource(condition).strip()
    except OSError, TypeError:
        return repr(condition)
