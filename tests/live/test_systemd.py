"""The units, as far as they can be tried with no systemd running."""

import collections
import contextlib
import shlex
import socket
import subprocess

import pytest

from reconciler.config import Settings
from tests.support import altered, programs
from tests.support.paths import ROOT
from tests.support.ports import free_port
from tests.support.product import COMMAND, Service
from tests.support.waiting import TIMEOUT

DEPLOY = ROOT / "deploy" / "systemd"
UNIT = DEPLOY / "htcondor-reconciler.service"
REPAIR_UNIT = DEPLOY / "htcondor-reconciler-repair.service"
TIMER = REPAIR_UNIT.with_suffix(".timer")
INSTALLED = "/opt/htcondor-reconciler/bin/htcondor-reconciler"


def directives(text):
    found = collections.defaultdict(list)
    for line in text.splitlines():
        if "=" in line and not line.startswith("#"):
            name, _, value = line.partition("=")
            found[name].append(value)
    return found


def analyze(*args):
    command = [programs.find("systemd-analyze"), *args]
    return subprocess.run(command, capture_output=True, text=True)


def set_up_as_systemd_would(unit, pool, directory):
    """Returns the unit's directives and environment. Only the unit then has the pool's token."""
    text = unit.read_text().replace(INSTALLED, str(COMMAND)).replace("$$", "$")
    text = text.replace("/etc/htcondor-reconciler", str(directory))
    own = directives(text.replace("%t", str(pool.work_directory)))
    for name in own["RuntimeDirectory"][0].split():
        (pool.work_directory / name).mkdir(mode=0o700)
    # With a mode for which HTCondor would ignore it.
    (credentials := directory / "credentials").mkdir()
    (credentials / "token").write_text(pool.token_file.read_text())
    (credentials / "token").chmod(0o440)
    pool.token_file.unlink()
    env = pool.env | dict(each.split("=", 1) for each in own["Environment"])
    return own, env | {"CREDENTIALS_DIRECTORY": str(credentials)}


class Notifications:
    """Stands where systemd would."""

    def __init__(self, address):
        self.env = {"NOTIFY_SOCKET": address, "WATCHDOG_USEC": "1800000000"}
        self._socket = socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM)
        self._socket.bind(address.replace("@", "\0", 1))

    def close(self):
        self._socket.close()

    def next(self, timeout=TIMEOUT):
        self._socket.settimeout(timeout)
        return dict(line.split("=", 1) for line in self._socket.recv(4096).decode().split("\n"))

    def until(self, name, text=""):
        for _ in range(200):
            if text in (message := self.next()).get(name, "") and name in message:
                return message
        raise AssertionError(f"No {name}={text} came")


@pytest.mark.no_pool
def test_the_units_are_valid(tmp_path):
    units = [tmp_path / each.name for each in (UNIT, REPAIR_UNIT, TIMER)]
    for unit in units:
        unit.write_text((DEPLOY / unit.name).read_text().replace(INSTALLED, str(COMMAND)))
    verified = analyze("verify", *units)
    assert (verified.returncode, UNIT.stem in verified.stderr) == (0, False), verified.stderr


@pytest.mark.no_pool
@pytest.mark.parametrize(("unit", "tenths"), [(UNIT, 20), (REPAIR_UNIT, 21)], ids=["run", "repair"])
def test_each_service_is_hardened(unit, tenths):
    scored = analyze("security", "--offline=true", f"--threshold={tenths}", unit)
    assert scored.returncode == 0, scored.stdout


@pytest.mark.no_pool
def test_the_repair_has_the_services_sandbox_but_may_see_and_kill_shadows():
    service, repair = (directives(each.read_text()) for each in (UNIT, REPAIR_UNIT))
    sandbox = directives(UNIT.read_text().partition("LimitCORE")[2].partition("[Install]")[0])
    shared = "User", "Group", "LoadCredential", "UMask"

    differing = {n: repair[n] for n in (*filter(None, sandbox), *shared) if repair[n] != service[n]}

    assert differing == {
        "CapabilityBoundingSet": ["CAP_KILL"],
        "ProtectProc": [],
        "ReadWritePaths": [f"-/var/lib/{service['StateDirectory'][0]}", "/tmp"],
    }
    assert repair["AmbientCapabilities"] == ["CAP_KILL"]


@pytest.mark.no_pool
def test_the_service_can_authenticate_and_outlast_its_slowest_cycle():
    own = directives(UNIT.read_text())
    assert own["Type"] == ["notify"]
    assert own.keys().isdisjoint({"PrivateTmp", "DynamicUser"})
    assert "/tmp" in own["ReadWritePaths"]
    assert "AF_NETLINK" in own["RestrictAddressFamilies"][0]
    assert int(own["WatchdogSec"][0]) > Settings().interval + Settings().slowest_cycle


@pytest.mark.no_pool
def test_sysusers_makes_the_units_account(tmp_path):
    (tmp_path / "etc").mkdir()
    sysusers = programs.find("systemd-analyze").with_name("systemd-sysusers")
    entry = DEPLOY / "htcondor-reconciler.sysusers.conf"
    command = [sysusers, "--dry-run", "--root", tmp_path, entry]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    [user] = directives(UNIT.read_text())["User"]
    assert f"user '{user}'" in done.stderr


def test_the_units_own_commands_with_a_token(make_pool, tmp_path):
    pool = make_pool(tokens=True, startds=1, negotiator=False)
    config, port = tmp_path / "reconciler.toml", free_port()
    shipped = (DEPLOY / "reconciler.toml").read_text()
    config.write_text(f'{shipped}\ninterval = 0.5\nsettle = 0\nlisten = "127.0.0.1:{port}"\n')
    own, units_env = set_up_as_systemd_would(UNIT, pool, tmp_path)

    with contextlib.closing(Notifications(str(pool.new_path("notify")))) as systemd:
        env = units_env | systemd.env | {"STATE_DIRECTORY": str(tmp_path / "s")}
        # The shell ignores the --listen that Service adds.
        shell, *args = shlex.split(own["ExecStart"][0])
        service = Service(args, tmp_path / "log", env, command=shell)
        service.url = f"http://127.0.0.1:{port}"

        def reload():
            for line in own["ExecReload"]:
                main = {"MAINPID": str(service.process.pid)}
                subprocess.run(shlex.split(line), env=env | main, check=True, capture_output=True)

        with contextlib.closing(service):
            service.start(wait=False)
            ready = systemd.next()
            assert ready["READY"] == "1"
            assert service.get("/healthz").status == 200
            assert int(ready["WATCHDOG_USEC"]) > Settings(settle=0).slowest_cycle * 1e6
            assert systemd.until("WATCHDOG") == {"WATCHDOG": "1"}
            systemd.until("STATUS", "clean: 0 findings at 20")
            assert service.metric("source_up") == 2
            assert (tmp_path / "s" / "reconciler.db").exists()

            config.write_text(config.read_text() + "[deadlines]\nschedd = 600\n")
            reload()
            assert "MONOTONIC_USEC" in systemd.until("RELOADING")
            assert int(systemd.until("READY")["WATCHDOG_USEC"]) > int(ready["WATCHDOG_USEC"])
            config.write_text("intervall = 1")
            with pytest.raises(subprocess.CalledProcessError):
                reload()

            pool.crash("cm1")
            assert systemd.until("STATUS", "no collector answered")["STATUS"].startswith("unknown")
            systemd.until("WATCHDOG")
            service.process.terminate()
            systemd.until("STOPPING")
            assert service.process.wait(TIMEOUT) == 0


def test_the_timers_own_command_is_silent_until_it_has_something_to_do(make_pool, tmp_path):
    pool = make_pool(tokens=True, startds=1, slots=1)
    job = pool.run_job(on="ep1")
    shadow = pool.shadow_of(job)
    pool.crash_and_restart("ep1", START=False)
    pool.wait_until_disconnected(job)
    own, env = set_up_as_systemd_would(REPAIR_UNIT, pool, tmp_path)
    env |= {"HTCONDOR_RECONCILER_ROOT": str(tmp_path), "REPAIR_OPTIONS": "--settle 1"}
    (settings := tmp_path / "etc/htcondor-reconciler/reconciler.toml").parent.mkdir(parents=True)

    def run(text):
        settings.write_text(text)
        command = shlex.split(own["ExecStart"][0])
        done = subprocess.run(command, env=env, capture_output=True, text=True)
        return done.returncode, done.stdout + done.stderr

    assert run('ignore = [{ check = "phantom_job", reason = "known" }]') == (0, "")
    code, printed = run("intervall = 1")
    assert (code, "intervall" in printed, shadow.is_running()) == (3, True, True)
    code, printed = run("")
    assert (code, printed.splitlines()[-1]) == (0, "1 cured.")


def test_the_watchdog_is_not_fed_while_no_cycle_finishes(make_pool, tmp_path):
    pool, switch = make_pool(startds=0, negotiator=False), tmp_path / "switch"
    switch.write_text("hang")
    command = altered.with_faulty_check(tmp_path, "ghost_ad", switch)
    with contextlib.closing(Notifications(f"@{pool.directory}")) as systemd:
        pool.run_daemon(interval=0.1, env=systemd.env, command=command, wait=False)
        assert "READY" in systemd.next()
        assert systemd.next() == {"STATUS": "unknown: no cycle has finished yet"}
        with pytest.raises(TimeoutError):
            systemd.next(timeout=2)
        switch.unlink()
        systemd.until("WATCHDOG")
