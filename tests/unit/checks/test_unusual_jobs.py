"""A check's `unusual_jobs` must pick every job that the check would act on if it saw it."""

import random

import pytest
from classad2 import ClassAd, ExprTree

from reconciler.checks import idle_claim, stuck_job
from reconciler.model.ads import Job
from reconciler.sources.queries.decoding import decode
from tests.support.snapshots import BUSY, JOB, ago, schedd, slot, snapshot, startd, suspicions

DATES = [None, ago(90_000), ago(80_000)]
FLAG = [None, False, True]
VALUES = {
    "JobStatus": [1, 2, 2, 2, 3, 4, 5, 6, 7, 9],
    "JobUniverse": [5, 5, 5, 7, 9, 11, 12],
    "RemoteHost": [None, "slot1@ep2"],
    "EnteredCurrentStatus": DATES[1:],
    "ShadowBday": DATES,
    "JobCurrentStartDate": DATES,
    "JobCurrentStartExecutingDate": DATES,
    "TransferOutStarted": DATES,
    "TransferringOutput": FLAG,
    "TerminationPending": FLAG,
}
IDLE_CLAIM = startd(slot(**BUSY | {"activity": "Idle", "job": "", "claim": "x"}, claimed_by="ap1"))


def is_stuck(job):
    return bool(suspicions(stuck_job, schedd(job)))


def excuses_an_idle_claim(job):
    return not suspicions(idle_claim, schedd(job), IDLE_CLAIM)


@pytest.mark.parametrize(
    ("check", "matters"), [(stuck_job, is_stuck), (idle_claim, excuses_an_idle_claim)]
)
def test_the_schedd_picks_every_job_that_matters(check, matters):
    dice, picks, mattered = random.Random(0), ExprTree(check.CHECK.unusual_jobs), 0
    for _ in range(3000):
        values = {name: dice.choice(choices) for name, choices in VALUES.items()}
        ad = ClassAd({name: each for name, each in values.items() if each is not None})
        ad["GlobalJobId"] = JOB
        [job], _ = decode([ad], Job)
        if matters(job):
            mattered += 1
            assert picks.eval(ad) is True, values
    assert mattered > 100


@pytest.mark.parametrize(("idle_for", "suspected"), [(4, False), (900, True)])
def test_a_job_that_has_just_begun_to_wait_excuses_only_a_new_claim(idle_for, suspected):
    waiting = Job(JOB, status=2, entered_status=ago(1))
    claim = slot(state="Claimed", claim="x", claimed_by="ap1", changed=idle_for)
    pool = snapshot(schedd(waiting), startd(claim))
    assert bool(list(idle_claim.suspect(pool, grace=0))) == suspected
