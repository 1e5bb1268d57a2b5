"""What a finding's page tells the person on call."""

from datetime import timedelta
from html import unescape

from reconciler.model import ages
from reconciler.model.silence import Silence
from tests.support import reports


def page_of(site, finding):
    query = {"check": finding.check, "key": finding.key}
    return unescape(site.get("/finding", fields=query).data.decode())


def test_the_pages_and_the_api_count_ages_up_to_the_request(site):
    read = reports.NOW - timedelta(minutes=3)
    sentence = ages.Sentence.of(f"It restarted {ages.growing(39)} ago.", read)
    finding = reports.finding(sentence=sentence, summary=sentence.after(0))
    site.show(reports.report([finding]), report_age=60)

    for text in page_of(site, finding), *map(site.text, ("/", "/findings", "/api/findings")):
        assert "It restarted 5 min ago." in text
    assert "As read 4 min ago" in page_of(site, finding)


def test_a_page_has_the_line_that_silences_its_finding_or_ends_its_silence(site):
    loud, quiet = reports.finding(1), reports.finding(2, "ep2.example.org", ignored="new disks")
    silence = Silence(id=7, names=("ep2",), who="root", reason="new disks", until=reports.NOW)
    site.show(reports.report([loud, quiet], silences=(silence,)))

    assert f"htcondor-reconciler silence {loud.id} --for 2h --reason" in page_of(site, loud)
    assert "silenced by root until 2027-01-02 17:00 UTC" in page_of(site, quiet)
    assert "htcondor-reconciler silence --end 7" in page_of(site, quiet)
