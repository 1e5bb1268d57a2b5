"""The files in which a schedd keeps the jobs that have left its queue, given to `check --jobs`."""

from tests.support import account
from tests.support.jobs import job_id
from tests.support.product import cli, subjects
from tests.support.waiting import wait_for

SETTINGS = """
checks.stuck_job.grace = 0
rules = [{ name = "ended", ad = "job", when = "JobStatus >= 3" }]
"""


def test_a_history_is_read_and_none_of_its_jobs_is_stuck_in_the_queue(make_pool, tmp_path):
    pool = make_pool(schedds=0, startds=0, slots=2)
    (kept := pool.new_path("kept")).mkdir()
    history, epochs = account.give(kept) / "history", kept / "epochs"
    pool.add_startd("ep1", STARTD_HISTORY=(of_startd := kept / "startd_history"))
    pool.add_schedd("ap1", HISTORY=history, PER_JOB_HISTORY_DIR=kept, JOB_EPOCH_HISTORY=epochs)
    finished, removed = pool.run_jobs(2, on="ep1")
    pool.tool("condor_rm", job_id(removed), on="ap1")
    pool.finish(finished)
    wait_for(lambda: not pool.jobs())
    (settings := tmp_path / "settings.toml").write_text(SETTINGS)
    printed = tmp_path / "printed"
    printed.write_text(pool.tool("condor_history", "-long", "-file", history, on="ap1").stdout)

    for files in ([history], sorted(kept.glob("history.*")), [printed]):
        result = cli("check", "--json", "--config", settings, *(f"--jobs={f}" for f in files))

        assert subjects(result, "ended") == {finished, removed}
        assert subjects(result, "stuck_job") == set()

    wait_for(lambda: of_startd.exists() and of_startd.read_text().count("\n*** ") == 2)
    (appended := tmp_path / "appended").write_text(history.read_text() + epochs.read_text())
    for of_runs in (epochs, of_startd, appended):
        assert "a history of runs that have ended" in cli("check", "--jobs", of_runs).stderr
