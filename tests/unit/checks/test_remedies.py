"""Whatever a name holds, bash hands it to the tool as one word and runs nothing else."""

import subprocess
from itertools import product
from random import Random

import pytest
from classad2 import ClassAd, ExprTree

from reconciler.checks.common.job_constraints import of_spans
from reconciler.checks.common.remedies import repair_line, word
from reconciler.checks.common.runs import ask_startd
from reconciler.model.action import Advice, EditJobs, InvalidateAd
from reconciler.model.idle import Span

NAMES = [
    "a b",
    "it's",
    'say "so"',
    "$(touch ran)",
    "`touch ran`",
    "x\ntouch ran",
    "x'; touch ran; '",
    "back\\slash\\",
    "\x1b[2J",
    "größe*",
]


@pytest.fixture
def heard_by(tmp_path):
    """Runs a remedy with its tool replaced, and gives the words that this got."""

    def run(tool, remedy):
        script = f"{tool}() {{ printf '%s\\0' \"$@\" > words; }}\n"
        subprocess.run(["bash", "-c", script + remedy], cwd=tmp_path, input=b"", check=False)
        assert {path.name for path in tmp_path.iterdir()} == {"words"}
        assert remedy.replace("\n", "").isprintable()
        return (tmp_path / "words").read_text().split("\0")[:-1]

    return run


@pytest.mark.parametrize("name", [*NAMES, "--yes"])
def test_repairing(heard_by, name):
    remedy = word([InvalidateAd("cm1", name, 1, destroys=name)], repair_line("ghost_ad", name))
    dashes = ["--"] if name == "--yes" else []
    words = heard_by("htcondor-reconciler", remedy)
    assert words == ["repair", "--check", "ghost_ad", *dashes, name]


@pytest.mark.parametrize("name", NAMES)
def test_asking_a_startd(heard_by, name):
    words = heard_by("condor_status", word([ask_startd(name, "", name)]))
    assert words[:2] == ["-direct", name]


@pytest.mark.parametrize("name", NAMES)
def test_editing_jobs(heard_by, name):
    action = EditJobs(name, name, "ClusterId == 1", ((name, name), ("b", "2")))
    words = heard_by("condor_qedit", word([action, Advice(name)]))
    assert words == ["-name", name, "-constraint", "ClusterId == 1", name, name, "b", "2"]


def test_the_cures_of_a_cause_are_one_sentence_and_one_line():
    actions = [InvalidateAd("cm1", f"slot{n}@ep1", n, destroys="is safe") for n in range(44)]

    assert word(actions, repair_line("ghost_ad", "ep1")).split("\n") == [
        "# To invalidate the ad, which is safe, run this as root on the central manager:",
        "htcondor-reconciler repair --check ghost_ad ep1",
    ]


@pytest.mark.parametrize("seed", range(20))
def test_a_constraint_picks_exactly_its_jobs(seed):
    queue = list(product(range(1, 9), range(4)))
    chosen = Random(seed).sample(queue, seed + 1)

    constraint = ExprTree(of_spans(Span(cluster, n, n, 0) for cluster, n in chosen))

    picked = {(c, n) for c, n in queue if constraint.eval(ClassAd({"ClusterId": c, "ProcId": n}))}
    assert picked == set(chosen)


def test_the_constraint_for_a_workflow_is_short():
    spans = [Span(cluster, 0, 0, cluster) for cluster in range(100, 2100)]

    assert of_spans(spans) == "ClusterId >= 100 && ClusterId <= 2099 && ProcId == 0"
