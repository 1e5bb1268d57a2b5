"""Whatever a name holds, bash hands it to the tool as one word and runs nothing else."""

import subprocess

import pytest
from classad2 import parseOne

from reconciler.checks.common.remedies import word
from reconciler.checks.common.runs import ask_startd
from reconciler.model.action import Advice, EditJobs, InvalidateAd, KillShadow
from tests.support.snapshots import ADDRESS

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
    """Runs a remedy with every tool replaced, and gives the words or the input of one."""

    def run(tool, remedy):
        tools = "condor_q condor_status condor_advertise condor_config_val pgrep kill"
        script = "".join(f"{name}() {{ :; }}\n" for name in tools.split())
        script += f"{tool}() {{ printf '%s\\0' \"$@\" > words; cat > input; }}\n"
        subprocess.run(["bash", "-c", script + remedy], cwd=tmp_path, input=b"", check=False)
        assert {path.name for path in tmp_path.iterdir()} == {"words", "input"}
        assert remedy.replace("\n", "").isprintable()
        return (tmp_path / "words").read_text().split("\0"), (tmp_path / "input").read_text()

    return run


@pytest.mark.parametrize("name", NAMES)
def test_killing_a_shadow(heard_by, name):
    action = KillShadow(name, ADDRESS, f"{name}#1.0#1", 1, destroys=name)
    words, _ = heard_by("condor_q", word([action]))
    assert words[:3] == ["-name", name, "1.0"]


@pytest.mark.parametrize("name", NAMES)
def test_asking_a_startd(heard_by, name):
    words, _ = heard_by("condor_status", word([ask_startd(name, "", name)]))
    assert words[:2] == ["-direct", name]


@pytest.mark.parametrize("name", NAMES)
def test_invalidating_an_ad(heard_by, name):
    action = InvalidateAd("cm1", name, ADDRESS, destroys=name)
    _, text = heard_by("condor_advertise", word([action]))
    query = parseOne("[" + text.replace("\n", ";") + "]")
    assert set(query) == {"MyType", "TargetType", "Name", "MyAddress", "Requirements"}
    assert query["Name"] == name


@pytest.mark.parametrize("name", NAMES)
def test_editing_jobs(heard_by, name):
    action = EditJobs(name, (f"{name}#1.0#1", f"{name}#1.1#1"), name, name, destroys=name)
    words, _ = heard_by("condor_qedit", word([action, Advice(name)]))
    assert words[:-1] == ["-name", name, "1.0", "1.1", name, name]


def test_actions_of_one_kind_say_their_comments_once():
    actions = [InvalidateAd("cm1", f"slot{n}@ep1", ADDRESS, destroys="Nothing.") for n in (1, 2)]
    lines = word(actions).split("\n")
    assert [line.startswith("#") for line in lines] == [True, True, False, False]
