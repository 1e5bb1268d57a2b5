import json
import os

from tests.live.test_churn import sort_findings
from tests.support.churn import watch_churn

CYCLES = int(os.environ.get("CHURN_CYCLES", 500))


def test_a_busy_pool_whose_daemons_restart_opens_no_false_finding():
    outcome = watch_churn(cycles=CYCLES, jobs=2 * CYCLES)

    phantoms, outages, false_findings = sort_findings(outcome)
    diffs = outcome.plain_diffs
    print(f"\n{outcome.cycles} cycles, {outcome.second_looks} of them with a second look")
    print(f"Jobs: {dict(outcome.events)}; drains: {outcome.drains}")
    print(f"Restarts: {dict(outcome.restarts)}")
    print(f"Warnings of a daemon that was down: {len(outages)}")
    print(f"Phantoms found: {len(phantoms)} of {len(outcome.planted)}")
    print(f"A plain diff: {sum(diffs)} discrepancies in {len(diffs)} looks")
    print(f"Other faults that the stock tools bore out: {sorted(outcome.borne_out)}")
    print(f"False findings: {len(false_findings)}")
    for finding in false_findings:
        print(json.dumps(finding))
    assert false_findings == []
    assert phantoms == outcome.planted
    assert outages
    assert sum(diffs) > 0, "The pool was too calm to prove anything"
