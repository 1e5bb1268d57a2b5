"""The set-ups of real sites. In each, a healthy pool is clean and a fault is still found."""

import contextlib
import socket

from tests.support import condor_config
from tests.support.paths import ROOT
from tests.support.ports import free_port
from tests.support.product import findings_of, subjects
from tests.support.waiting import wait_for

EXAMPLES = ROOT / "deploy" / "examples"
NO_GRACE = "checks.phantom_job.grace = 0\n"


def assert_clean(result, answered):
    assert (result.exit_code, result.findings) == (0, [])
    assert result.json["coverage"]["answered"] == answered


def phantoms(result):
    return {f["subject"]: f["confidence"] for f in findings_of(result, "phantom_job")}


def states(result):
    return {source["name"]: source["state"] for source in result.sources}


def test_two_collectors_of_which_one_is_stale_and_then_down(make_pool):
    pool = make_pool(startds=0, collectors=2)
    pool.add_startd("ep1", slots=1, relay=True)
    job = pool.run_job()
    assert_clean(pool.check(), answered=1)

    pool.swallow_updates("ep1", to="cm2")
    pool.finish(job)
    pool.wait_until_listed("ep1", lambda ads: ads[0]["State"] == "Unclaimed")
    [stale] = pool.check().findings
    assert (stale["check"], stale["evidence"]["collector"]) == ("stale_ad", pool.address("cm2"))

    pool.crash("cm2")
    result = pool.check("checks.unreachable_daemon.grace = 0")
    [down] = result.findings
    assert (down["check"], down["subject"]) == ("unreachable_daemon", pool.address("cm2"))
    assert (result.exit_code, result.seen["slots"]) == (1, 1)


def test_a_new_collector_is_refilling_although_it_lists_an_old_one(make_pool):
    pool = make_pool(startds=1, slots=1, collectors=2)
    both = {"COLLECTOR_HOST": f"{pool.address('cm1')}, {pool.address('cm2')}"}
    pool.crash_and_restart("cm2", **both)
    pool.reconfigure("cm1", **both)
    wait_for(lambda: all(len(pool.ads("collector", collector=c)) == 2 for c in pool.collectors))

    result = pool.check()

    assert_clean(result, answered=1)
    assert states(result)[pool.address("cm1")] == "ok"
    assert states(result)[pool.address("cm2")] == "refilling"


def test_a_collector_that_forwards_only_some_updates_to_another(make_pool):
    pool = make_pool(startds=0)
    pool.add_collector("child", forward_to="cm1", COLLECTOR_FORWARD_FILTERING=True)
    pool.add_startd("ep1", slots=1, collectors=["child"])
    first, second = sorted(pool.submit(2))
    pool.wait_until_running({first})
    pool.finish(first)
    pool.wait_until_running({second})
    [forwarded] = pool.slots().values()
    assert forwarded["LastForwarded"]
    assert forwarded.get("GlobalJobId") != second

    assert_clean(pool.check(NO_GRACE), answered=1)
    assert_clean(pool.check("scope.direct = false"), answered=0)

    pool.crash_and_restart("ep1")
    assert phantoms(pool.check()) == {second: "confirmed"}


def test_a_collector_that_forwards_claimed_slots_without_their_jobs(make_pool):
    pool = make_pool(startds=0)
    # As in HTCondor's manual.
    kept = (
        "Name MyType MyAddress StartdIpAddr Machine Requirements State Activity AccountingGroup "
        "Owner RemoteUser SlotWeight ConcurrencyLimits Arch OpSys Memory Cpus CondorLoadAvg "
        "EnteredCurrentActivity"
    )
    cut = f'IfThenElse(State is "Claimed", "{kept}", "")'
    pool.add_collector("child", forward_to="cm1", COLLECTOR_FORWARD_PROJECTION=cut)
    pool.add_startd("ep1", slots=3, collectors=["child"], UPDATE_INTERVAL=1)
    jobs = pool.run_jobs(2)
    wait_for(lambda: len(pool.ads("startd", 'Activity == "Busy" && GlobalJobId is undefined')) == 2)

    assert_clean(pool.check(NO_GRACE), answered=1)
    unasked = pool.check(NO_GRACE + "scope.direct = false")
    assert_clean(unasked, answered=0)
    assert "2 claimed slots do not name their jobs" in unasked.json["unjudged"]["phantom_job"]
    assert pool.cli("explain", "ep1", "--json").findings == []

    pool.crash_and_restart("ep1")
    assert phantoms(pool.check()) == dict.fromkeys(jobs, "confirmed")


def test_a_frozen_collector_of_two_is_waited_for_once_in_each_command(make_pool):
    pool = make_pool(startds=1, slots=1)
    job = pool.run_job()
    pool.crash_and_restart("ep1")
    with socket.create_server(("127.0.0.1", 0)) as frozen:
        frozen.setblocking(False)
        address = f"127.0.0.1:{frozen.getsockname()[1]}"
        config = f'collectors = ["{address}", "{pool.address()}"]\ndeadlines.collector = 5'

        def connections_of(*command):
            result, count = pool.cli(*command, config=config), 0
            with contextlib.suppress(BlockingIOError):
                while True:
                    frozen.accept()[0].close()
                    count += 1
            return result, count

        capture = pool.new_path("capture")
        live, of_check = connections_of("check", "--settle", 1, "--json")
        explained, of_explain = connections_of("explain", "ep1", "--json")
        _, of_capture = connections_of("capture", capture, "--settle", 1)

    assert (of_check, of_explain, of_capture) == (1, 1, 1)
    assert subjects(explained, "phantom_job") == {job}
    for result in live, pool.cli("check", capture, "--json"):
        assert {(f["check"], f["subject"]) for f in result.findings} == {
            ("phantom_job", job),
            ("unreachable_daemon", address),
        }


def test_schedds_with_the_same_job_numbers(make_pool):
    pool = make_pool(slots=1, schedds=2)
    lost, alive = pool.run_job(on="ep1"), pool.run_job(on="ep2", schedd="ap2")
    assert lost.split("#")[1] == alive.split("#")[1]
    shadows = pool.shadow_of(lost), pool.shadow_of(alive)
    assert_clean(pool.check(), answered=2)

    pool.crash_and_restart("ep1")
    [finding] = pool.check().findings
    assert (finding["subject"], finding["schedd"]) == (lost, "ap1@pool.test")

    assert pool.paste_repair(finding["remedy"]).exit_code == 0
    wait_for(lambda: not shadows[0].is_running())
    assert shadows[1].is_running()
    assert pool.job(alive)["NumShadowStarts"] == 1


def test_startds_behind_shared_port_and_ccb(make_pool):
    pool = make_pool(startds=0)
    pool.add_startd("shared", slots=1, partitionable=True, shared_port=True)
    pool.add_startd("brokered", slots=1, ccb=True)
    wait_for(lambda: pool.ads("startd", 'regexp("CCBID", MyAddress)'))
    jobs = pool.run_jobs(2)
    assert_clean(pool.check(), answered=2)

    pool.crash_and_restart("shared")
    pool.crash_and_restart("brokered")
    pool.wait_until_disconnected(*jobs)
    result = pool.check()

    assert phantoms(result) == dict.fromkeys(jobs, "confirmed")
    [ghost] = findings_of(result, "ghost_ad")
    assert (ghost["subject"], ghost["confidence"]) == ("slot1_1@shared.pool.test", "confirmed")
    assert pool.paste_repair(ghost["remedy"]).exit_code == 0
    wait_for(lambda: ghost["subject"] not in pool.slots())


def test_a_schedd_behind_shared_port(make_pool):
    pool = make_pool(startds=1, slots=1, schedds=0)
    pool.add_schedd(
        "ap1",
        **condor_config.SHARED_PORT
        | {"DAEMON_LIST": "MASTER, SCHEDD", "SHARED_PORT_PORT": free_port()},
    )
    job = pool.run_job()
    shadow = pool.shadow_of(job)
    pool.crash_and_restart("ep1")

    [finding] = pool.check().findings
    assert finding["subject"] == job
    assert pool.paste_repair(finding["remedy"]).exit_code == 0
    wait_for(lambda: not shadow.is_running())


def test_daemons_that_the_settings_give_by_host_name(make_pool):
    pool = make_pool(startds=1, slots=1)
    job = pool.run_job()
    shadow, schedd = pool.shadow_of(job), pool.daemon("ap1")
    names = {"_CONDOR_NO_DNS": "false", "_CONDOR_NETWORK_HOSTNAME": "localhost"}
    collector = f"localhost:{pool.daemon('cm1').port}"
    config = f"""
        collectors = ["{collector}"]
        [[scope.expected_schedds]]
        name = "{schedd.name}"
        address = "localhost:{schedd.address.partition("?")[0].rpartition(":")[2]}"
    """
    pool.crash_and_restart("ep1")
    pool.invalidate(schedd.name, kind="schedd")

    result = pool.check(config, env=names)
    [missing], [phantom] = findings_of(result, "missing_ad"), findings_of(result, "phantom_job")
    cured = {missing["subject"]: "cured", phantom["subject"]: "cured"}
    assert pool.repair(config=config, env=names).outcomes == cured
    pool.wait_until_ready(schedd)
    wait_for(lambda: not shadow.is_running())

    pool.deny_read("cm1")
    [down] = findings_of(pool.check(config, settle=0, env=names), "unreachable_daemon")
    assert (down["subject"], down["evidence"]["reason"]) == (collector, "denied")
    pool.reconfigure("cm1", DENY_READ="")
    exports = "".join(f"export {name}={value}\n" for name, value in names.items())
    wait_for(lambda: pool.shell(exports + down["remedy"], check=False).returncode == 0)


def test_a_read_only_token_is_enough(make_pool):
    pool = make_pool(slots=2, tokens=True)
    job = pool.run_job(on="ep1")
    pool.crash_and_restart("ep1")
    pool.invalidate("slot1@ep2.pool.test")

    result = pool.check()

    assert {(f["check"], f["subject"], f["confidence"]) for f in result.findings} == {
        ("phantom_job", job, "confirmed"),
        ("missing_ad", "ep2.pool.test", "confirmed"),
    }

    refused = pool.repair("--check", "missing_ad")
    assert (refused.exit_code, refused.outcomes) == (1, {"ep2.pool.test": "failed"})
    assert "ALLOW_ADMINISTRATOR" in refused.json["actions"][0]["reason"]

    pool.token_file.unlink()
    result = pool.cli("check", "--settle", 0)
    assert result.exit_code == 3
    assert "denied" in result.stderr
    assert "token" in result.stderr


def test_a_job_that_flocked_to_another_pool(make_pool):
    away = make_pool(startds=1, slots=2, schedds=0, domain="away.test")
    home = make_pool(startds=0, schedds=0)
    home.add_schedd("ap1", flock_to=away)
    job = home.run_job()
    assert home.job(job)["RemotePool"]
    assert_clean(home.check(NO_GRACE), answered=1)
    assert_clean(home.check(NO_GRACE + "scope.direct = false"), answered=0)

    # To the other pool it is the job of a schedd that nobody reads.
    away.add_schedd("ap1")
    assert_clean(away.check(), answered=1)

    away.crash_and_restart("ep1", same_address=True)
    result = home.check()
    assert phantoms(result) == {job: "confirmed"}
    assert subjects(result, "missing_ad") == set()
    assert home.repair().outcomes == {job: "cured"}


def test_updates_over_udp(make_pool):
    pool = make_pool(startds=1, udp=True)
    job = pool.run_job()
    assert_clean(pool.check(), answered=1)

    pool.crash_and_restart("ep1")
    pool.invalidate("slot4@ep1.pool.test")
    result = pool.check()
    assert phantoms(result) == {job: "confirmed"}

    [missing] = findings_of(result, "missing_ad")
    assert pool.paste_repair(missing["remedy"]).exit_code == 0
    pool.wait_until_ready("ep1")


def test_where_no_startd_answers_phantoms_are_probable(make_pool):
    pool = make_pool(startds=0)
    for host in ("restarts", "dies", "lives"):
        pool.add_startd(host, slots=1, deny_read=True)
    replaced, silent = pool.run_job(on="restarts"), pool.run_job(on="dies")
    pool.run_job(on="lives")
    healthy = pool.check(NO_GRACE)
    assert (healthy.exit_code, healthy.findings) == (3, [])
    assert "direct = false" in healthy.stderr
    assert_clean(pool.check(NO_GRACE + "scope.direct = false"), answered=0)
    assert [s["reason"] for s in healthy.sources if s["kind"] == "startd"] == ["denied"] * 3

    pool.freeze(pool.shadow_of(replaced))
    pool.crash_and_restart("restarts")
    pool.crash("dies")
    pool.wait_until_disconnected(silent)
    assert pool.check().findings == []

    result = pool.check(NO_GRACE)
    assert result.exit_code == 1
    assert phantoms(result) == {replaced: "probable", silent: "probable"}
    for finding in result.findings:
        commands = [line for line in finding["remedy"].split("\n") if not line.startswith("#")]
        assert [command.split()[0] for command in commands] == ["condor_status"]
        assert ("may still be running" in finding["summary"]) == (finding["subject"] == silent)


def test_what_is_out_of_scope_is_unknown_and_what_is_ignored_does_not_count(make_pool):
    pool = make_pool(startds=3, slots=2, schedds=2)
    on_ep1, on_ep2 = pool.run_job(on="ep1"), pool.run_job(on="ep2")
    of_ap2 = pool.run_job(on="ep1", schedd="ap2")
    pool.run_job(on="ep3", schedd="ap2")
    pool.crash_and_restart("ep1")
    pool.crash_and_restart("ep2")
    pool.wait_until_disconnected(on_ep1, on_ep2, of_ap2)

    result = pool.check("""
        [scope]
        schedds = 'Name == "ap1@pool.test" // with a comment'
        machines = 'Machine != "ep2.pool.test"'
    """)
    assert [finding["subject"] for finding in result.findings] == [on_ep1]
    assert (result.seen["schedds"], result.seen["startds"]) == (1, 2)

    result = pool.check("""scope.direct = 'Machine == "ep2.pool.test"'""")
    assert phantoms(result) == {on_ep2: "confirmed"}
    assert result.json["coverage"]["not_asked"] == 2

    ignore = """
        [[ignore]]
        machine = "EP1.*"
        reason = "new disks"

        [[ignore]]
        check = "phantom_job"
        subject = "ap1@pool.test#2.*"
        reason = "known"
        until = {}
    """
    result = pool.check(ignore.format("2999-01-01"))
    assert result.exit_code == 0
    assert {finding["subject"]: finding["ignored"] for finding in result.findings} == {
        on_ep1: "new disks",
        of_ap2: "new disks",
        on_ep2: "known",
    }
    assert pool.check(ignore.format("2020-01-01T00:00:00Z")).exit_code == 1


def test_under_the_glidein_example_a_vanished_machine_is_no_news(make_pool):
    pool = make_pool(startds=3, slots=1)
    vanishes, restarts = pool.run_job(on="ep1"), pool.run_job(on="ep2")
    glidein = (EXAMPLES / "glidein.toml").read_text()
    campus = (EXAMPLES / "campus.toml").read_text()
    at_once = "\n[checks.phantom_job]\ngrace = 0\n[checks.ghost_ad]\ngrace = 0\n"
    here = ["--pool", pool.address()]
    run = pool.run_daemon(glidein + at_once, args=here)
    assert run.get("/api/findings").json()["coverage"]["answered"] == 3

    pool.crash("ep1")
    pool.crash_and_restart("ep2")
    pool.wait_until_disconnected(vanishes, restarts)
    run.wait_for(lambda: subjects(run, "phantom_job"))
    run.wait_cycles(2)
    assert [finding["subject"] for finding in run.findings()] == [restarts]

    on_campus = pool.check(campus + at_once, args=here)
    assert phantoms(on_campus) == {vanishes: "probable", restarts: "confirmed"}
    assert subjects(on_campus, "ghost_ad") == {"slot1@ep1.pool.test"}

    pool.invalidate("slot1@ep1.pool.test")
    pool.tool("condor_rm", "-all")
    pool.tool("condor_rm", "-all", "-forcex")
    run.wait_for(lambda: run.get("/api/findings").json()["coverage"]["startds"] == 2)
