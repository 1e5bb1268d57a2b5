from msgspec.structs import replace

from reconciler.model.action import KillShadow
from reconciler.model.ads import Job
from reconciler.repair.guards import of_job

JOB = Job("ap#1.0#1", status=2, claim="c", shadow_starts=1, shadow_started=5)


def test_a_run_that_has_moved_on_is_neither_the_same_nor_cured():
    stuck = replace(JOB, transferring_input=True)
    cure = KillShadow("ap", "", JOB.id, "c", 1, 5, stuck.stage, destroys="")

    assert of_job(cure, [stuck]) == "same"
    assert of_job(cure, [replace(JOB, executing_since=9)]) == "changed"
    assert of_job(cure, [replace(stuck, shadow_started=7)]) == of_job(cure, []) == "gone"
