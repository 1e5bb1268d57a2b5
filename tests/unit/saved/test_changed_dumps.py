"""Saved output that was changed on its way, and ads that name an attribute twice."""

import html
import quopri
import re
from itertools import product

import pytest

from reconciler.model.errors import UserError
from reconciler.sources.saved.files import open_files
from tests.support.dumps import FORMATS, job, read_back, slot, text_of
from tests.support.product import cli, subjects

ADS = {"jobs": [job(1), job(2, "slot2@ep1")], "slots": [slot("slot1@ep1"), slot("slot2@ep1")]}


def before_each_line(prefix):
    return lambda text: "".join(f"{prefix}{line}\n" for line in text.splitlines())


def curly(text):
    return re.sub(r'"(.*?)"', r"“\1”", text)


CHANGES = {
    "curly quotes": (curly, "curly quotes"),
    "quoted in a mail": (before_each_line("> "), "other text before each line"),
    "pdsh": (before_each_line("ep1.example.org: "), "other text before each line"),
    "syslog": (before_each_line("Jan  4 10:00:01 ap1 dump[7]: "), "other text before each line"),
    "commented out": (before_each_line("# "), "other text before each line"),
    "cat -n": (before_each_line("    12\t"), "other text before each line"),
    "no-break spaces": (lambda text: text.replace(" ", "\xa0"), "no-break spaces"),
    "html": (html.escape, "written as HTML"),
}


@pytest.fixture
def path(tmp_path):
    return tmp_path / "saved.txt"


def refusal(path, text, role):
    path.write_text(text)
    with pytest.raises(UserError) as raised:
        open_files(**{"jobs": [], "slots": [], "direct": [], role: [path]})
    return str(raised.value)


# XML takes a no-break space for a space.
@pytest.mark.parametrize(
    ("change", "form"), sorted(set(product(CHANGES, FORMATS)) - {("no-break spaces", "xml")})
)
def test_changed_ads_are_refused_with_the_cause_even_among_good_ones(path, form, change):
    changed, cause = CHANGES[change]
    for role, ads in ADS.items():
        text = text_of(ads, form)

        assert cause in refusal(path, changed(text), role)
        assert cause in refusal(path, text + changed(text) + "\n" + text, role)


@pytest.mark.parametrize(
    ("line", "cause"),
    [("Cpus\xa0=\xa01", "no-break spaces"), ("\x1b[31mCpus\x1b[0m = 1", "colour codes")],
)
def test_one_changed_line_is_named_with_its_cause(path, line, cause):
    text = text_of(ADS["slots"], "long").replace("Cpus = 1", line, 1)

    assert re.search(f"{cause}.*, at line 2\\.", refusal(path, text, "slots"))


def test_check_exits_3_when_no_ad_can_be_read(path):
    path.write_text(curly(text_of(ADS["slots"], "long")))

    result = cli("check", "--slots", path)

    assert (result.exit_code, result.stdout) == (3, "")
    assert "curly quotes" in result.stderr


@pytest.mark.parametrize("role", ADS)
@pytest.mark.parametrize(
    ("changed", "cause"),
    [
        (lambda text: quopri.encodestring(text.encode()).decode(), "quoted-printable"),
        (lambda text: re.sub("MyType.*\n", "", curly(text)), "curly quotes"),
        (lambda text: text.replace('"', ""), "is written as HTCondor writes it"),
        (lambda text: text.replace('"', '""'), "is written as HTCondor writes it"),
        (lambda text: text.replace("\n", "\n\n"), "a blank line after every line"),
    ],
    ids=["mail source", "curly and projected", "no quotes", "doubled quotes", "double spaced"],
)
def test_other_changes_to_long_output(path, role, changed, cause):
    assert cause in refusal(path, changed(text_of(ADS[role], "long")), role)


@pytest.mark.parametrize(
    "text",
    [
        "\n-- Failed to fetch ads from: <127.0.0.1:9> : ap1\n",
        "bash: condor_q: command not found\n",
        "<html>\n<body>Not found</body>\n</html>\n",
    ],
)
def test_an_error_in_place_of_jobs_is_not_an_empty_queue(path, tmp_path, text):
    path.write_text(text)
    (slots := tmp_path / "slots").write_text(text_of(ADS["slots"], "long"))

    with pytest.raises(UserError, match="holds no ads"):
        open_files([path], [slots], [])


@pytest.mark.parametrize("form", FORMATS)
def test_a_log_beside_the_ads_and_odd_characters_within_strings_do_no_harm(path, form):
    log = "".join(f"01/04/27 10:00:0{n} “Sent” bytes = {n}\n" for n in range(5))
    ads = [job(n, Note="= “a”\xa0&quot;", State=5) for n in (1, 2)]
    path.write_text(f"{log}\n{text_of(ads, form)}\n{log}")

    [answer] = open_files([path], [], []).looks[0].values()
    assert len(answer.ads["job"]) == 2


@pytest.mark.parametrize("repeated", [1, 10])
@pytest.mark.parametrize("end", ["", "\n", "*** Offset = 0 ClusterId = 1 ProcId = 0\n"])
def test_the_last_value_of_an_attribute_wins(path, repeated, end):
    lines = text_of([job(1)], "long").rstrip().split("\n")
    path.write_text("\n".join(["ProcId = -1", *lines, *lines[:repeated], "jobstatus = 5", end]))

    open_files([path], [], [])
    assert read_back(path, ["JobStatus", "ProcId"]) == [{"JobStatus": "5", "ProcId": "0"}]


def test_check_judges_an_ad_by_the_last_value_of_an_attribute(path, tmp_path):
    lines = text_of([job(1)], "long").rstrip().split("\n")
    path.write_text("\n".join([*lines, *lines[:3], "JobStatus = 5", ""]))
    settings = tmp_path / "settings.toml"
    settings.write_text('rules = [{ name = "held", ad = "job", when = "JobStatus == 5" }]')

    result = cli("check", "--jobs", path, "--config", settings, "--json")

    assert subjects(result, "held") == {job(1)["GlobalJobId"]}


def test_an_old_history_beside_the_queue_does_not_put_the_schedds_clock_back(path, tmp_path):
    left = job(1, on=None, age=7 * 86400, JobStatus=4, JobFinishedHookDone=1)
    del left["ServerTime"]
    (history := tmp_path / "history").write_text(text_of([left], "long"))
    path.write_text(text_of([job(2, on=None, age=86400, JobStatus=3)], "long"))

    result = cli("check", "--json", "--jobs", history, "--jobs", path)

    assert subjects(result, "stuck_job") == {"ap1#2.0#1600000000"}


def test_a_job_in_the_queue_cannot_make_the_file_pass_for_a_history_of_runs(path):
    path.write_text(text_of([job(1, EpochWriteDate=1), job(2, StarterExitStatus=0)], "long"))

    [answer] = open_files([path], [], []).looks[0].values()
    assert len(answer.ads["job"]) == 2
