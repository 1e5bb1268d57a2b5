import os
import re
from collections import Counter

from tests.support.jobs import job_id
from tests.support.repair_churn import repair_during_churn

REPAIRS = int(os.environ.get("CHURN_CYCLES", 500))
# A restart leaves real ones of these, and their cure ends no run.
HARMLESS = {"ghost_ad", "stale_ad", "missing_ad", "idle_claim"}


def test_repairs_of_a_busy_pool_cure_every_fault_and_start_no_healthy_job_twice():
    outcome = repair_during_churn(REPAIRS)

    taken = [action for action in outcome.actions if action["outcome"] != "skipped"]
    unplanted = [each for each in taken if (each["check"], each["subject"]) not in outcome.planted]
    windows = sorted(a["window_seconds"] for a in taken if a["action"] == "vacate_slot")
    print(f"\n{outcome.repairs} repairs, with exit codes {dict(outcome.exit_codes)}")
    print(f"Planted and cured: {dict(Counter(check for check, _ in outcome.planted))}")
    print(f"Outcomes: {dict(Counter(action['outcome'] for action in outcome.actions))}")
    print(f"Other actions: {dict(Counter((a['check'], a['outcome']) for a in unplanted))}")
    print(f"Healthy jobs: {len(outcome.starts)}; other jobs: {dict(outcome.events)}")
    print(f"Seconds from guard to vacate: {windows}")
    destructive = [action for action in unplanted if action["check"] not in HARMLESS]
    for action in destructive:
        cluster, process = map(int, job_id(action["job"] or "#0.0").split("."))
        events = re.findall(rf"^\d+ \({cluster:03}\.{process:03}\..*", outcome.log, re.MULTILINE)
        print(action, *events, sep="\n    ")
    assert outcome.starts
    assert [job for job, starts in outcome.starts.items() if starts > 1] == []
    assert [each for each in destructive if not follows_a_crash(each, outcome.crashes)] == []
    assert "crash" not in outcome.exit_codes


def follows_a_crash(action, crashes):
    """Whether its job, which should have lasted seconds, was in the queue when the schedd died."""
    queued = int((action["job"] or "#0").rpartition("#")[2])
    return any(0 < queued <= crash < action["at"] < crash + 120 for crash in crashes)
