"""What could not be read or analysed is unknown, and hides nothing else."""

import random

from reconciler.config import Settings
from reconciler.cycle import cycle
from reconciler.model.ads import WITHHELD
from reconciler.model.memory import Memory
from reconciler.model.source import Failure, Unreadable
from tests.support.model_pool import COLLECTOR, ModelPool, ModelReader


def check(pool):
    return cycle(ModelReader(pool, Settings(collectors=(COLLECTOR,))), Memory()).report


def test_a_pool_whose_idle_jobs_could_not_be_analysed_is_not_clean():
    class FailsOnRequirements(ModelPool):
        def ask(self, target, kind, attributes, constraint="true"):
            if "Requirements" in attributes:
                raise Unreadable(Failure.TIMED_OUT)
            return super().ask(target, kind, attributes, constraint)

    healthy, failing = ModelPool(random.Random(1)), FailsOnRequirements(random.Random(1))
    healthy.let_pass(100)
    failing.let_pass(100)

    assert check(healthy).verdict == "clean"
    assert check(failing).verdict == "unknown"


def test_an_unparsable_job_hides_no_idle_claim_of_its_schedd():
    class KeepsTheMark(ModelPool):
        def ask(self, target, kind, attributes, constraint="true"):
            return super().ask(target, kind, [*attributes, WITHHELD], constraint)

    pool = KeepsTheMark(random.Random(1))
    startd, slot, job = pool.halt_a_run()
    claim = {name: startd.slots[slot][name] for name in ("PublicClaimId", "RemoteScheddName")}
    schedd = claim["RemoteScheddName"]
    pool.forget(job)
    startd.change(slot, "Claimed", "Idle", **claim)
    stub = {"GlobalJobId": f"{schedd}#0.0#1", "JobStatus": 2, WITHHELD: True}
    pool.queues[schedd][stub["GlobalJobId"]] = stub
    pool.let_pass(1000)

    assert [(each.check, each.subject.name) for each in check(pool).findings] == [
        ("idle_claim", slot)
    ]
