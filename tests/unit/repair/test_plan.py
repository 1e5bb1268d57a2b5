import pytest

from reconciler.model.action import KillShadow, VacateSlot
from reconciler.model.errors import UserError
from reconciler.model.source import Source
from reconciler.model.subject import JobRun, SlotClaim
from reconciler.repair.acting import skip_other_hosts
from reconciler.repair.plan import choose
from tests.support.reports import finding


def phantom(job, machine):
    schedd = job.partition("#")[0]
    return finding(
        key=job,
        subject=JobRun(job, f"slot1@{machine}", "claim", 1),
        machine=machine,
        schedd=schedd,
        blame=Source("startd", machine),
        actions=[KillShadow(schedd, "<192.0.2.9:9618>", job, "claim", 1, 1, (), destroys="")],
    )


A, B = phantom("ap1@x.org#1.0#5", "ep1.x.org"), phantom("ap1@x.org#1.1#5", "ep10.x.org")
C = phantom("ap2@x.org#1.0#5", "ep10.y.org")
ORPHAN = finding(
    check="orphan_job",
    subject=SlotClaim("slot2@ep1.x.org"),
    machine="ep1.x.org",
    actions=[VacateSlot("ep1.x.org", "", "slot2@ep1.x.org", "", "", 0, destroys="")],
)


def chosen(*names, checks=(), among=(A, B, C, ORPHAN)):
    return [step.finding for step in choose(among, names, checks).steps]


def test_a_destructive_cure_needs_its_check_or_its_id():
    assert chosen() == [A, B, C]
    assert chosen("ep1.x.org") == [A]
    assert chosen("slot2@ep1") == []
    assert chosen("ep1.x.org", checks=["orphan_job"]) == chosen(ORPHAN.id) == [ORPHAN]
    assert chosen(ORPHAN.id, checks=["phantom_job"]) == []


@pytest.mark.parametrize("name", ["EP10.X.org", "1.1", B.subject.name, "slot1@ep10.x.org", B.id])
def test_the_names_of_one_finding(name):
    assert chosen(name) == [B]


def test_a_cluster_a_schedd_and_a_short_name():
    assert chosen("1", among=[A, B]) == chosen("ap1", among=[A, B, C]) == [A, B]
    assert chosen("ep1", among=[A, B]) == [A]


@pytest.mark.parametrize("name", ["1.0", "1", "ep10"])
def test_an_ambiguous_name_is_refused(name):
    with pytest.raises(UserError, match="Give the name in full"):
        chosen(name)


def test_a_full_name_is_never_ambiguous():
    short = phantom("ap1@x.org#2.0#5", "ep1")

    assert chosen("ep1", among=[A, short]) == [short]


def test_a_shadow_on_another_host_is_skipped_with_the_line_to_run_there():
    [step] = choose([A]).steps

    skip_other_hosts([step], [], ["--check", "phantom_job"])

    assert step.outcome == "skipped"
    assert step.reason.endswith("run: htcondor-reconciler repair --check phantom_job ap1@x.org")
