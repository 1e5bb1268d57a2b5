import subprocess
import sys

# In a process of its own, since a test runner has threads and must not fork.
PROGRAM = """
import os
from reconciler.workers.isolation import each_alone

def work(item):
    while item == "hangs":
        pass
    return os.abort() if item == "crashes" else 1 // item

print(list(each_alone(work, [1, "hangs", -1, "crashes", 0, 1, 0], cpu_seconds=0.2)))
"""


def test_an_item_that_hangs_crashes_or_raises_costs_only_its_own_result(tmp_path):
    done = subprocess.run(
        [sys.executable, "-c", PROGRAM], capture_output=True, text=True, cwd=tmp_path, check=True
    )
    assert done.stdout == "[1, None, -1, None, None, 1, None]\n"
    assert "ZeroDivisionError" in done.stderr
