"""The repair timer of docs/deployment.md, on an access point with HTCondor as packaged.

The tests share one machine, which has no service until the last of them.
"""

import json
import re

from tests.host import deployment
from tests.host.site import REPAIR_UNIT, SETTINGS_FILE, UNIT

TIMER = f"{REPAIR_UNIT}.timer"


def logged(site, verb):
    """Returns what the journal says as each of the timer's kills begins or ends."""
    lines = re.findall(rf"^repair {verb} \S+ (.*)", site.journal(REPAIR_UNIT), re.MULTILINE)
    return [json.loads(line) for line in lines]


def test_the_timer_requeues_a_rebooted_machines_jobs_within_two_minutes(access_point):
    site = access_point
    site.start_job_on_reused_shadow()
    lost = site.claims()
    assert re.findall(r" (\d\.\d) ", site.run("pgrep -a condor_shadow")).count("2.0") == 1
    assert sorted(job.split("#")[1] for job in lost) == ["1.0", "1.1", "2.1"]

    site.follow(*deployment.commands("The repair timer"))
    site.wait_for(lambda: site.unit("InactiveEnterTimestampMonotonic", REPAIR_UNIT) != "0")
    assert (site.unit("Result", REPAIR_UNIT), site.journal(REPAIR_UNIT)) == ("success", "")

    returned = site.reboot_startd()
    site.wait_for(lambda: set(lost.values()).isdisjoint(site.claims().values()))
    took = int(site.run("date +%s")) - returned
    print(f"The jobs were back in the queue within {took} s of the startd's return.")

    site.wait_for(lambda: len(logged(site, "ends")) >= len(lost))
    begun, ended = logged(site, "begins"), logged(site, "ends")
    assert sorted(each["subject"] for each in begun) == sorted(lost)
    assert {each["subject"]: each["outcome"] for each in ended} == dict.fromkeys(lost, "cured")
    assert {each["who"] for each in begun + ended} == {"htcondor-reconciler"}
    for each in begun:
        assert "startd restarted" in each["summary"]
        assert each["claim"] == lost[each["subject"]]
    assert took <= 120


def test_without_the_timer_an_ordinary_user_is_told_what_permission_is_lacking(access_point):
    site = access_point
    site.run(f"systemctl stop {TIMER} {REPAIR_UNIT}")
    site.wait_for_jobs(3)
    lost = site.claims()
    site.reboot_startd()
    repair = "htcondor-reconciler repair --local --yes"

    site.wait_for(lambda: "3 planned" in site.as_user(f"{repair} --dry-run").stdout)
    denied = site.as_user(repair)
    site.run("mount -o remount,hidepid=invisible /proc")
    blind = site.as_user(repair)
    site.run("mount -o remount,hidepid=off /proc")

    assert (denied.exit_code, "as root, or with CAP_KILL" in denied.stdout) == (1, True), denied
    assert (blind.exit_code, "hidepid" in blind.stderr) == (3, True), blind
    assert site.claims() == lost


def test_the_timer_outlasts_a_failed_run_and_shares_the_services_files(access_point):
    site = access_point
    lost, earlier = site.claims(), len(logged(site, "ends"))
    site.start_receiver()
    site.deploy()

    with site.only_tokens():
        site.write_settings("intervall = 1")
        site.run(f"systemctl start {TIMER}")
        site.wait_for(lambda: site.unit("Result", REPAIR_UNIT) == "exit-code")
        site.write_settings()
        site.wait_for(lambda: len(logged(site, "ends")) >= earlier + len(lost))

    assert re.search(f"{SETTINGS_FILE}.*intervall", site.journal(REPAIR_UNIT), re.DOTALL)
    repairs = json.loads(site.run("htcondor-reconciler history --json"))["repairs"]
    assert {each["subject"]: each["outcome"] for each in repairs} == dict.fromkeys(lost, "cured")
    site.wait_cycles(1)
    assert (site.unit("NRestarts", UNIT), "saving failed" in site.journal()) == ("0", False)
