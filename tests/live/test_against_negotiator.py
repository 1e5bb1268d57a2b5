import re

from tests.support.expressions import add_random_pairs
from tests.support.jobs import job_id
from tests.support.pool import Pool
from tests.support.product import findings_of


def test_can_match_agrees_with_the_negotiator():
    assert 0 < assert_agreement(seed=0, pairs=24) < 24


def assert_agreement(seed, pairs):
    """The unmatchable jobs are those that the negotiator refuses. Returns how many it matched.

    The product judges them before there is a negotiator, and again once that has had its say.
    """
    # By default, a schedd of HTCondor 25 would offer the negotiator only the first 20 jobs.
    offer_all = {"MAX_CONCURRENT_UPLOADS_PER_USER": pairs}
    with Pool(startds=0, negotiator=False, settings=offer_all) as pool:
        add_random_pairs(pool, seed, pairs)
        before = unmatchable(pool)
        pool.add_negotiator()
        pool.wait_for_negotiation()
        pool.wait_for_negotiation()
        jobs = pool.jobs()
        # Its own word counts, whatever becomes of the claim.
        matched = re.findall(r"Matched (\d+\.\d+) ", pool.daemon("negotiator").log)
        refused = {job for job in jobs if job_id(job) not in matched}
        assert len(jobs) == pairs
        for named, count in (before, unmatchable(pool)):
            assert (named <= refused, count) == (True, len(refused)), f"seed {seed}"
        return pairs - len(refused)


def unmatchable(pool):
    result = pool.check("[checks.unmatchable_job]\ngrace = 0\n", settle=0)
    findings = findings_of(result, "unmatchable_job")
    return {f["subject"] for f in findings}, sum(f["evidence"]["jobs"] for f in findings)
