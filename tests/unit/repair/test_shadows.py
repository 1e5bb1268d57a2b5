import signal
import subprocess
import time
from pathlib import Path

import pytest

from reconciler.repair import shadows
from reconciler.repair.shadows import Shadow

FIRST, OTHER = Shadow(10, 100_000, "ap", "1.0"), Shadow(11, 200_000, "ap", "2.0")


def test_a_process_that_has_taken_the_pid_is_not_signalled():
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE) as process:
        ticks = int(Path(f"/proc/{process.pid}/stat").read_text().split()[21])
        its_own = Shadow(process.pid, ticks, "", "")
        assert abs(its_own.started - time.time()) < 60

        with pytest.raises(ProcessLookupError):
            shadows.kill(its_own._replace(ticks=ticks - 1))
        assert process.poll() is None

        shadows.kill(its_own)
        assert process.wait() == -signal.SIGKILL
    with pytest.raises(ProcessLookupError):
        shadows.kill(its_own)


@pytest.mark.parametrize(
    ("logged", "born_after", "expected"),
    [
        pytest.param(None, {"1.0": 0}, "1.0", id="its arguments, with no log"),
        pytest.param("5.0", {"5.0": 60}, "5.0", id="reused"),
        pytest.param("1.0", {"1.0": 60}, "1.0", id="reused for its first job"),
        pytest.param(None, {"1.0": 60}, None, id="its first job runs again elsewhere"),
        pytest.param("5.0", {"1.0": 0, "5.0": 60}, None, id="a forged line"),
        pytest.param("5.0", {"5.0": -60}, None, id="younger than the run"),
    ],
)
def test_which_job_a_shadow_runs(logged, born_after, expected):
    birthdays = {job: int(FIRST.started) + after for job, after in born_after.items()}

    found = shadows.by_job([FIRST, OTHER], {10: logged} if logged else {}, birthdays)

    assert list(found) == ([(expected, FIRST)] if expected else [])


def test_only_the_header_of_a_line_names_a_job(tmp_path):
    (tmp_path / "ShadowLog").write_bytes(
        b"01/04/27 10:00:00 (1.0) (10): Initializing\n"
        b"(10.00) (fd:3) (pid:10) (D_ALWAYS) (2.0) (10): Hold reason: \xff (9.0) (11): mine\n"
    )

    assert shadows.jobs_in_log(str(tmp_path / "ShadowLog")) == {10: "2.0"}
    assert shadows.jobs_in_log("") == shadows.jobs_in_log("SYSLOG") == {}
