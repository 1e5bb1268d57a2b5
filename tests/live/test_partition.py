"""A machine that stops answering may be dead or only cut off. From here the two look the same."""

from tests.support import network, programs
from tests.support.pool import Pool
from tests.support.product import findings_of, subjects
from tests.support.waiting import wait_for

UNREACHABLE = "unreachable_daemon"
MACHINES = {"cut-off.pool.test", "unpowered.pool.test"}
# Nothing is excused for being young.
EAGER = """
    deadlines.startd = 3
    checks.phantom_job.grace = 0
    checks.unreachable_daemon.grace = 0
"""
ON_THE_CABLE = {
    "NETWORK_INTERFACE": network.NEAR,
    "BIND_ALL_INTERFACES": True,
    # FS authentication works only within one host.
    "SEC_DEFAULT_AUTHENTICATION_METHODS": "CLAIMTOBE",
}


def on_the_cable(request, scenario):
    for program in ("condor_schedd", "ip", "nft"):
        programs.find(program)  # Inside, nothing can be fetched.
    programs.libfaketime()
    if not network.may_make_namespaces():
        return network.rerun_in_user_namespace(request.node)
    with network.Network() as cable, Pool(startds=0, settings=ON_THE_CABLE) as pool:
        return scenario(pool, cable)


def add_far_startds(pool, cable, *hosts, **settings):
    settings["NETWORK_INTERFACE"] = network.FAR
    settings["STARTD.COLLECTOR_HOST"] = f"{network.NEAR}:{pool.daemon('cm1').port}"
    with cable.far_side():
        for host in hosts:
            pool.add_startd(host, slots=1, wait=False, **settings)
    pool.wait_until_ready(*hosts)


def test_a_new_firewall_before_healthy_machines_costs_no_core(request):
    on_the_cable(request, shut_us_out)


def shut_us_out(pool, cable):
    pool.add_startd("near", slots=1)
    add_far_startds(pool, cable, "ep1", "ep2", UPDATE_INTERVAL=2)
    run = pool.run_daemon(EAGER, settle=0.5)
    run.wait_for(lambda: run.metric("startds", state="answered") == 3)

    cable.refuse_new_connections()

    def reasons():
        return [each["evidence"]["reason"] for each in findings_of(run, UNREACHABLE)]

    # A refusal is how a dead startd looks too, until its next ad arrives.
    run.wait_for(lambda: reasons() == ["connection refused"] * 2)
    run.wait_for(lambda: run.metric("lost_cores") == 0 and not findings_of(run, "lost_capacity"))
    history = pool.cli("history", "--json", "--database", run.database).findings
    assert {each["severity"] for each in history} == {"warning"}
    assert len(reasons()) == 2


def test_one_machine_loses_power_and_one_is_cut_off_with_its_job_alive(request):
    on_the_cable(request, lose_two_machines)


def lose_two_machines(pool, cable):
    add_far_startds(pool, cable, "cut-off", "unpowered")
    alive, dead = pool.run_job(on="cut-off"), pool.run_job(on="unpowered")
    run = pool.run_daemon(EAGER, settle=0.5)
    run.wait_for(lambda: run.get("/api/findings").json()["coverage"]["answered"] == 2)

    cable.cut()
    pool.crash("unpowered")
    run.wait_for(lambda: subjects(run, UNREACHABLE) == MACHINES)
    opened = {f["subject"]: f["since"] for f in findings_of(run, UNREACHABLE)}
    assert {f["evidence"]["reason"] for f in findings_of(run, UNREACHABLE)} == {"timed out"}

    # In time their ads lapse, and the shadows notice. New shadows do so at once.
    for machine in MACHINES:
        pool.invalidate(f"slot1@{machine}")
    pool.crash_and_restart("ap1")
    run.wait_for(lambda: subjects(run, "phantom_job") == {alive, dead})

    still_open = {f["subject"]: f["since"] for f in findings_of(run, UNREACHABLE)}
    assert still_open.items() >= opened.items()
    # Whichever is which, neither is of use to the pool.
    run.wait_for(lambda: run.metric("lost_cores", check="lost_capacity") == 2)
    history = pool.cli("history", "--json", "--database", run.database).findings
    of_machines = (each for each in history if each["check"] != "lost_capacity")
    for finding in (each for each in of_machines if each["subject"] != "ap1@pool.test"):
        assert finding["severity"] == "warning"
        assert finding["check"] == UNREACHABLE or finding["confidence"] == "probable"
        commands = [line for line in finding["remedy"].split("\n") if not line.startswith("#")]
        assert {command.split()[0] for command in commands} <= {"condor_status", "condor_ping"}
    assert pool.processes_of(alive)

    cable.mend()
    with cable.far_side():
        pool.daemon("unpowered").start()
    pool.reconfigure("cut-off")
    wait_for(lambda: len(pool.slots()) == 2)
    run.wait_for(
        lambda: not subjects(run, UNREACHABLE) and alive not in subjects(run, "phantom_job")
    )
    assert pool.processes_of(alive)
