import logging
import os
import subprocess
import sys
from types import SimpleNamespace

import structlog

from reconciler.daemon import repeats

SCRIPT = r"""
import logging, structlog
from reconciler.daemon import logs

with logs.configured():
    structlog.get_logger("reconciler.a").info("ours", name='a "b"\nlevel=error \x1b[2J')
    for _ in range(500):
        logging.getLogger("reconciler.b").error("%s crashed", "x", exc_info=ValueError("why"))
    logging.getLogger("urllib3.connection").warning("http://127.0.0.1/a-secret")
"""


def logged(tmp_path, as_journal):
    with (tmp_path / "log").open("w") as file:
        stat = os.fstat(file.fileno())
        stream = {"JOURNAL_STREAM": f"{stat.st_dev}:{stat.st_ino if as_journal else 0}"}
        subprocess.run([sys.executable, "-c", SCRIPT], stderr=file, env=os.environ | stream)
    return (tmp_path / "log").read_text().splitlines()


def test_each_event_is_one_printable_line(tmp_path):
    ours, standard, _ = logged(tmp_path, as_journal=False)
    assert ours.startswith("time=20")
    assert ours.endswith(r'level=info event=ours name="a \"b\"\nlevel=error \x1b[2J"')
    assert 'level=error event="x crashed" exception="ValueError: why"' in standard


def test_the_journal_gets_priorities_and_no_time(tmp_path):
    starts = [line.split()[0] for line in logged(tmp_path, as_journal=True)]
    assert starts == ["<6>level=info", "<3>level=error", "<3>level=error"]


def test_a_repeated_error_is_logged_once_and_then_counted(tmp_path):
    _, _, count = logged(tmp_path, as_journal=False)
    assert 'event="an error came again" error="x crashed: ValueError" count=499' in count


def test_a_workers_traceback_is_one_line_and_is_counted_too():
    script = """
import subprocess, sys
from reconciler.daemon import logs

with logs.configured():
    for _ in range(3):
        subprocess.run([sys.executable, "-S", "-c", "1 / 0"])
"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    traceback, count = done.stderr.splitlines()
    assert r'event="ZeroDivisionError: division by zero\nTraceback' in traceback
    assert 'error="ZeroDivisionError: division by zero" count=2' in count


def test_a_log_that_nobody_reads_holds_nothing_up_and_its_losses_are_counted():
    script = """
import structlog
from reconciler.daemon import logs

with logs.configured():
    for _ in range(500):
        structlog.get_logger("reconciler").info("x" * 10_000)
    print("done", flush=True)
    input()
"""
    pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
    with subprocess.Popen([sys.executable, "-c", script], text=True, **pipes) as process:
        assert process.stdout.readline() == "done\n"
        lines = process.communicate("\n")[1].splitlines()
    lost = sum(int(line.rpartition("count=")[2]) for line in lines if "were lost" in line)
    assert lost > 0
    assert lost + sum("event=xxx" in line for line in lines) == 500


def test_counts_come_at_doubling_pauses_and_an_error_that_has_stopped_is_news_again(monkeypatch):
    clock, filter_ = SimpleNamespace(), repeats.Repeats()
    monkeypatch.setattr(repeats, "time", clock)
    error, passed = logging.makeLogRecord({"name": "library", "msg": "it fails"}), []
    with structlog.testing.capture_logs() as counts:
        for second in range(0, 30_001, 10):
            clock.monotonic = lambda second=second: second
            if (second < 11_000 or second == 30_000) and filter_.filter(error):
                passed.append(second)
            filter_.log_counts()
    assert passed == [0, 30_000]
    assert [each["seconds"] for each in counts] == [60, 120, 240, 480, 960, 1920, *[3600] * 3]
    assert sum(each["count"] for each in counts) == 1099
