"""docs/deployment.md, followed on a host with systemd and HTCondor as packaged.

The tests share one machine for each cgroup version, and run in the order of a service's life.
"""

import time

import pytest

from reconciler.store.tables import FORMAT
from tests.host import deployment, image
from tests.host.site import DATABASE, GRACE, SETTINGS_FILE, SHORT_GRACES, TOKEN_FILE, UNIT
from tests.support.product import findings_of, subjects


@pytest.fixture(scope="module")
def lost_job(site):
    return site.lose_job()


def phantom_alerts(site):
    return [alert for alert in site.alerts() if alert["labels"]["alertname"] == "phantom_job"]


def test_the_host_is_as_a_site_has_it(site):
    cgroups = site.run("cat /proc/$(pgrep --oldest -u alice sleep)/cgroup").splitlines()
    controller = {"v1": ":memory:", "v2": "0::"}[site.machine.cgroups]

    assert [line for line in cgroups if controller in line and "slot1_" in line], cgroups
    assert site.run("ps -o user= -C condor_shared_port") == "condor"
    assert site.run(f"ps -o user:32= -p {site.unit('MainPID')}") == "htcondor-reconciler"


def test_a_healthy_pool_stays_clean_for_longer_than_every_grace(site):
    reported = f"condor_status -direct {image.HOST_NAME} -const 'ResidentSetSize > 0' -af NumPids"
    site.wait_for(lambda: len(site.run(reported).split()) == 2)
    if site.machine.cgroups == "v1":
        # The starter counts no process there, so a live job looks like one that has ended.
        assert site.run(reported).split() == ["0", "0"]

    site.wait_cycles(1)
    time.sleep(2 * GRACE)
    report = site.wait_cycles(3)

    assert (report["verdict"], report["findings"]) == ("clean", [])
    assert (report["seen"]["running_jobs"], report["seen"]["startds"]) == (2, 1)
    assert site.attempt("htcondor-reconciler history --json").findings == []
    assert site.alerts() == []
    assert site.unit("StatusText").startswith("clean")


def test_an_ordinary_user_checks_the_pool_from_roots_home(site):
    assert site.as_user("ls", cwd="/root").exit_code != 0

    result = site.as_user("htcondor-reconciler check --json", cwd="/root")

    assert (result.exit_code, result.seen["running_jobs"]) == (0, 2), result
    assert f"may not read the service's settings, {SETTINGS_FILE}" in result.stderr


def test_the_token_gets_the_service_into_a_pool_that_takes_nothing_else(site):
    with site.only_tokens():
        report = site.wait_cycles(2)

    assert (report["verdict"], report["seen"]["running_jobs"]) == ("clean", 2)
    assert {source["state"] for source in report["sources"]} == {"ok"}


def test_a_phantom_reaches_the_receiver(site, lost_job):
    alert, *_ = site.wait_for(lambda: phantom_alerts(site))

    assert (alert["status"], alert["annotations"]["count"]) == ("firing", "1")
    [finding] = site.report()["findings"]
    assert (finding["subject"], finding["confidence"]) == (lost_job, "confirmed")


def test_history_finds_the_services_database_for_root_and_for_its_group(site, lost_job):
    site.wait_for(lambda: phantom_alerts(site))

    as_root = site.attempt("htcondor-reconciler history --json")
    as_outsider = site.as_user("htcondor-reconciler history")
    site.run("usermod --append --groups htcondor-reconciler alice")
    as_member = site.as_user("htcondor-reconciler history --json")

    assert subjects(as_root, "phantom_job") == subjects(as_member, "phantom_job") == {lost_job}
    assert DATABASE in as_root.stderr
    assert as_outsider.exit_code == 3
    assert "group htcondor-reconciler" in as_outsider.stderr


def test_a_reload_takes_good_settings_and_refuses_bad_ones(site, lost_job):
    site.wait_for(lambda: phantom_alerts(site))
    process = site.unit("MainPID")

    site.write_settings("intervall = 1")
    assert site.attempt(f"systemctl reload {UNIT}").exit_code != 0
    site.wait_for(lambda: "intervall" in site.journal())

    site.write_settings(SHORT_GRACES + 'ignore = [{ check = "phantom_job", reason = "known" }]')
    site.run(f"systemctl reload {UNIT}")
    site.wait_for(lambda: [each["ignored"] for each in site.report()["findings"]] == ["known"])
    assert site.unit("MainPID") == process


def test_it_stops_cleanly_and_starts_again_with_no_token(site):
    site.run(f"systemctl stop {UNIT}")

    assert (site.unit("Result"), site.unit("ExecMainStatus")) == ("success", "0")
    assert site.attempt("pgrep -u htcondor-reconciler").stdout == ""
    # Root's reading must leave nothing behind that the service cannot write.
    assert site.attempt("htcondor-reconciler history").exit_code == 0

    site.run(f"mv {TOKEN_FILE} /root/; systemctl start {UNIT}")
    report = site.wait_cycles(1)
    site.run(f"mv /root/token {TOKEN_FILE}")

    assert {source["state"] for source in report["sources"]} == {"ok"}
    assert "saving failed" not in site.journal()
    assert site.unit("NRestarts") == "0"


def test_an_upgrade_keeps_the_finding_and_announces_nothing_again(site, lost_job):
    upgrade, undo = deployment.commands("Upgrade and undo")
    site.go_back_to_the_old_release()
    site.run(f"systemctl start {UNIT}")
    site.wait_for(lambda: phantom_alerts(site))
    [before] = findings_of(site.report()["findings"], "phantom_job")
    announced = phantom_alerts(site)
    assert (site.python(), site.database_format()) == ("python3.13", "0001")

    site.follow(upgrade)
    [after] = site.wait_cycles(4)["findings"]

    assert site.differences_from(image.CLONE) == ""
    assert (site.python(), site.database_format()) == ("python3.15", FORMAT)
    assert f"{DATABASE}.format-0001" in site.journal()
    assert (after["subject"], after["since"]) == (lost_job, before["since"])
    assert phantom_alerts(site) == announced

    site.follow(undo)
    [restored] = findings_of(site.wait_cycles(1)["findings"], "phantom_job")

    assert site.differences_from(image.OLD_CLONE) == ""
    assert (site.python(), site.database_format()) == ("python3.13", "0001")
    assert (restored["subject"], restored["since"]) == (lost_job, before["since"])
