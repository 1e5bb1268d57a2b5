from datetime import datetime

from tests.support.churn import identity, watch_churn


def test_a_busy_healthy_pool_opens_no_finding_and_hides_no_phantom():
    outcome = watch_churn(cycles=10, jobs=40, restarts=[("ap1", "fast"), ("cm1", "kill -9")])

    phantoms, outages, false_findings = sort_findings(outcome)
    assert (false_findings, outcome.borne_out) == ([], set())
    assert phantoms == outcome.planted
    assert outages


def sort_findings(outcome):
    """Returns the planted phantoms that were found, the true warnings of outages, and the false."""
    phantoms, outages, false_findings = set(), [], []
    for finding in outcome.findings:
        if finding["check"] == "phantom_job" and finding["subject"] in outcome.planted:
            phantoms.add(finding["subject"])
        elif any(warns_of(outage, finding) for outage in outcome.outages):
            outages.append(finding)
        elif identity(finding) not in outcome.borne_out:
            false_findings.append(finding)
    return phantoms, outages, false_findings


def warns_of(outage, finding):
    """Whether it warns that the daemon does not answer, and was open only while that was so."""
    if (finding["check"], finding["subject"]) != ("unreachable_daemon", outage.subject):
        return False
    if finding["severity"] == "critical" or not finding["resolved"]:
        return False
    opened, resolved = (datetime.fromisoformat(finding[at]) for at in ("since", "resolved"))
    return outage.began <= opened.timestamp() and resolved.timestamp() <= outage.seen_over
