"""The terminal and the JSON have the status page's order."""


def test_the_machine_that_loses_most_cores_comes_first(pool):
    pool.run_jobs(1, on="ep1")
    pool.run_jobs(2, on="ep2")
    for host in "ep1", "ep2":
        pool.crash_and_restart(host, START=False)

    phantoms = [finding for finding in pool.check().findings if finding["check"] == "phantom_job"]
    text = pool.cli("check", "--settle", 1).stdout

    assert [finding["machine"].partition(".")[0] for finding in phantoms] == ["ep2", "ep2", "ep1"]
    assert text.index("ep2.pool.test") < text.index("ep1.pool.test")
