"""Each mistake gets one plain message that names the cause and the fix, and exit code 3."""

import subprocess

import pytest

from tests.support.ports import free_port
from tests.support.product import COMMAND, cli

CHECK = ("check", "--settle", 0)


def assert_refused(result, *words):
    assert (result.exit_code, result.stdout) == (3, ""), result
    assert result.stderr.startswith("Error: "), result
    assert "Traceback" not in result.stderr
    assert [word for word in words if word not in result.stderr] == [], result


@pytest.mark.no_pool
def test_no_collector_is_configured(monkeypatch):
    monkeypatch.delenv("_CONDOR_COLLECTOR_HOST")
    assert_refused(cli("check"), "COLLECTOR_HOST", "--pool")


@pytest.mark.no_pool
def test_an_option_has_one_dash_as_in_condor_status():
    result = cli("check", "-pool", "127.0.0.1:1")

    assert result.exit_code == 3
    assert "'-pool'. Options here begin with two dashes" in result.stderr


@pytest.mark.no_pool
def test_htcondors_own_configuration_is_malformed(monkeypatch, tmp_path):
    (tmp_path / "condor_config").write_text("not a setting\n")
    monkeypatch.setenv("CONDOR_CONFIG", str(tmp_path / "condor_config"))

    result = cli(*CHECK, "--pool", f"127.0.0.1:{free_port()}")

    assert result.exit_code == 3
    assert "point CONDOR_CONFIG at a good one" in result.stderr


@pytest.mark.no_pool
def test_no_code_is_loaded_from_the_working_directory(tmp_path):
    for module in ("htcondor2", "multiprocessing", "reconciler"):
        (tmp_path / f"{module}.py").write_text("open('loaded', 'w')\n")

    result = cli(*CHECK, "--pool", f"127.0.0.1:{free_port()}", cwd=tmp_path)

    assert not (tmp_path / "loaded").exists()
    assert_refused(result, "refused")


@pytest.mark.no_pool
def test_a_short_deadline_is_not_blamed_on_htcondors_configuration(tmp_path):
    (config := tmp_path / "hasty.toml").write_text("deadlines.collector = 0.00001\n")
    assert_refused(cli(*CHECK, "--config", config), "No collector answered")


@pytest.mark.no_pool
def test_a_closed_pipe_is_no_warning():
    with subprocess.Popen([COMMAND, "demo"], stdout=subprocess.PIPE) as demo:
        demo.stdout.close()

    assert demo.returncode == 3


@pytest.mark.no_pool
def test_nothing_listens_at_the_address():
    address = f"127.0.0.1:{free_port()}"
    assert_refused(cli(*CHECK, "--pool", address), address, "refused", "Check the address")


@pytest.mark.parametrize("address", ["127.0.0.1:port", "127.0.0.1:70000", "http://127.0.0.1"])
@pytest.mark.no_pool
def test_the_address_is_malformed(address):
    assert_refused(cli("check", "--pool", address), "HOST:PORT")


@pytest.mark.parametrize(
    ("setting", "words"),
    [
        ("setle = 3", ["setle", "did you mean settle?"]),
        ("[checks.phantom_jobs]\ngrace = 3", ["phantom_jobs", "did you mean phantom_job?"]),
        ("[scope]\nmachines = 'Machine = \"ep1\" &&'", ["scope.machines", "ClassAd"]),
        ("[scope]\nschedds = '(('", ["scope.schedds", "ClassAd"]),
        ("[scope]\ndirect = 'Machine is'", ["scope.direct", "ClassAd"]),
        ("[[ignore]]\ncheck = 'phantom'\nreason = 'x'", ["ignore[1]", "did you mean phantom_job"]),
    ],
)
@pytest.mark.no_pool
def test_a_setting_is_misspelt(tmp_path, setting, words):
    (tmp_path / "settings.toml").write_text(setting)
    assert_refused(cli("check", "--config", tmp_path / "settings.toml"), *words)


def test_the_collector_is_another_daemon_or_frozen_or_denies_us(make_pool):
    pool = make_pool(startds=1, slots=1)
    schedd = pool.daemon("ap1").address.strip("<>").partition("?")[0]
    assert_refused(pool.cli(*CHECK, "--pool", schedd), schedd, "Check the address")

    pool.freeze("cm1")
    assert_refused(pool.cli(*CHECK, config="deadlines.collector = 2"), "timed out", "hung")

    pool.thaw("cm1")
    pool.deny_read("cm1")
    assert_refused(pool.cli(*CHECK), pool.address(), "denied", "ALLOW_READ")


def test_a_scope_that_no_slot_meets_is_not_clean(make_pool):
    pool, mistaken = make_pool(startds=0), "scope.machines = 'ep1'\n"
    assert pool.check(mistaken).exit_code == 3
    assert pool.check(mistaken + "elastic = true").exit_code == 0

    pool.add_startd("ep1", 1)
    assert pool.check("scope.machines = 'Cpus > 0'").exit_code == 0
    assert "No slot meets" in pool.check(mistaken + "elastic = true").stderr
    result = pool.cli(*CHECK, config=mistaken)
    assert result.exit_code == 3
    assert "Could not tell; no slot meets scope.machines" in result.stdout
    assert "It is a ClassAd constraint" in result.stderr
    assert pool.run_daemon(mistaken).metric("verdict") == 3

    direct = pool.new_path("ep1.txt")
    direct.write_text(
        pool.tool("condor_status", "-long", "-direct", pool.daemon("ep1").address).stdout
    )
    assert pool.cli("check", "--direct", direct).exit_code == 0
    assert pool.cli("check", "--direct", direct, config=mistaken).exit_code == 3


def test_a_frozen_startd_costs_its_own_answer_alone(make_pool):
    pool = make_pool(slots=1)
    pool.run_jobs(2)
    pool.freeze("ep1")

    result = pool.check("deadlines.startd = 4")

    assert [finding["subject"] for finding in result.findings] == ["ep1.pool.test"]
    assert result.json["coverage"]["answered"] == 1
    assert [(s["name"], s["reason"]) for s in result.sources if s["state"] == "failed"] == [
        ("ep1.pool.test", "timed out")
    ]


@pytest.mark.no_pool
def test_a_temporary_directory_too_deep_for_a_socket_is_not_needed(tmp_path, monkeypatch):
    (deep := tmp_path / ("x" * 120)).mkdir()
    monkeypatch.setenv("TMPDIR", str(deep))
    assert_refused(cli("check"), "connection refused")
