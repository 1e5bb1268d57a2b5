"""A real HTCondor pool on loopback. docs/maintainers/testing.md shows how to use it."""

import contextlib
import itertools
import os
import secrets
import tempfile
import time
from pathlib import Path

from tests.support import account, condor_config, processes
from tests.support.daemon import Daemon
from tests.support.faults import Faults
from tests.support.jobs import Jobs
from tests.support.ports import free_port
from tests.support.product import Product
from tests.support.relay import Relay
from tests.support.tools import StockTools, ToolFailed
from tests.support.waiting import wait_for

TWO_HOURS = 7200


class Pool(StockTools, Jobs, Faults, Product):
    """Collectors cm1.., a negotiator, schedds ap1.. and startds ep1.., running until `close`.

    Wherever a method takes upper-case keywords, they are HTCondor settings for that daemon.
    `settings` are for every daemon. With `tokens`, `env` gets in by a READ-only IDTOKEN alone.
    """

    def __init__(
        self,
        startds=2,
        slots=4,
        partitionable=False,
        schedds=1,
        collectors=1,
        negotiator=True,
        fresh_collector=False,
        tokens=False,
        udp=False,
        domain="pool.test",
        settings=None,
    ):
        self.domain = domain
        self.daemons = {}
        self.settings = condor_config.BASE | condor_config.program_paths() | (settings or {})
        self._numbers = itertools.count(1)
        self._cleanup = contextlib.ExitStack()
        # Not pytest's tmp_path: the account cannot enter it, and socket paths must be short.
        self.directory = Path(tempfile.mkdtemp(prefix="pool-", dir="/tmp"))
        self._cleanup.callback(processes.Janitor(self.directory).close)
        try:
            self.directory.chmod(0o755)
            self.work_directory = self.directory / "work"
            self.work_directory.mkdir(mode=0o755)
            account.give(self.work_directory)
            ports = {f"cm{n}": free_port() for n in range(1, collectors + 1)}
            self.collectors = list(ports)
            self._configure(ports.values(), tokens, udp)
            for host, port in ports.items():
                self.add_collector(host, fresh=fresh_collector, port=port)
            for n in range(1, startds + 1):
                self.add_startd(f"ep{n}", slots, partitionable, wait=False)
            for n in range(1, schedds + 1):
                self.add_schedd(f"ap{n}", wait=False)
            if negotiator:
                self._add("negotiator", "negotiator", {}, wait=False)
            self.wait_until_ready(*self.daemons)
        except BaseException:
            self.close()
            raise

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.close()

    def close(self):
        self._cleanup.close()

    def daemon(self, host):
        return host if isinstance(host, Daemon) else self.daemons[host]

    def daemons_of(self, kind):
        return [daemon for daemon in self.daemons.values() if daemon.kind == kind]

    def startd_of(self, slot):
        return next(each for each in self.daemons_of("startd") if slot.endswith(f"@{each.machine}"))

    def address(self, collector="cm1"):
        """HOST:PORT, as `--pool` takes it."""
        return f"127.0.0.1:{self.daemon(collector).port}"

    def processes(self):
        return processes.belonging_to(self.directory)

    def new_path(self, name):
        """An unused path in a directory that the pool's account may write to."""
        return self.work_directory / f"{next(self._numbers)}-{name}"

    def add_collector(self, host, fresh=False, forward_to=None, port=None, **settings):
        """A collector that hears only from daemons that name it in `collectors`.

        Unless `fresh`, it looks two hours old, so that nobody takes it to be refilling.
        """
        port = port or free_port()
        own = {"COLLECTOR_HOST": f"127.0.0.1:{port}", "COLLECTOR_NAME": host}
        if forward_to:
            own["CONDOR_VIEW_HOST"] = self.address(forward_to)
            own["UPDATE_VIEW_COLLECTOR_WITH_TCP"] = True  # UDP would end a 25.14 collector.
        skew = None if fresh else -TWO_HOURS
        daemon = self._add("collector", host, own | settings, [host], port=port, clock_skew=skew)
        if not fresh:
            daemon.set_clock(0)
            wait_for(
                lambda: self._own_ad(daemon).get("StatsLifetime", 0) >= TWO_HOURS,
                f"{host} to look old",
            )
        return daemon

    def add_schedd(
        self, host, flock_to=None, collectors=None, wait=True, clock_skew=None, **settings
    ):
        """`flock_to` is another `Pool`, best made with another `domain`."""
        own = {"SCHEDD_NAME": f"{host}@{self.domain}"}
        if flock_to:
            own |= {"FLOCK_TO": flock_to.address(), "MIN_FLOCK_LEVEL": 1}
        return self._add("schedd", host, own | settings, collectors, wait, clock_skew=clock_skew)

    def add_startd(
        self,
        host,
        slots=4,
        partitionable=False,
        *,
        clock_skew=None,
        relay=False,
        same_name_as=None,
        shared_port=False,
        ccb=False,
        deny_read=False,
        dedicated_to=None,
        collectors=None,
        wait=True,
        **settings,
    ):
        """`clock_skew` is in seconds, negative for a slow clock. `relay` lets updates be lost.

        `dedicated_to` names the schedd whose parallel jobs it takes.
        """
        own = condor_config.slots(slots, partitionable)
        if same_name_as:
            own["NETWORK_HOSTNAME"] = self.daemon(same_name_as).machine
        if shared_port:
            own |= condor_config.SHARED_PORT | {"SHARED_PORT_PORT": free_port()}
        if ccb:
            own |= {"CCB_ADDRESS": self.address(), "PRIVATE_NETWORK_NAME": host}
        if deny_read:
            own["DENY_READ"] = "*"
        if dedicated_to:
            own["DedicatedScheduler"] = f'"DedicatedScheduler@{self.daemon(dedicated_to).name}"'
            own["STARTD_ATTRS"] = "DedicatedScheduler"
        return self._add(
            "startd", host, own | settings, collectors, wait, relay, clock_skew=clock_skew
        )

    def gpus(self, *capabilities):
        """Settings for a startd that has one GPU of each of these compute capabilities."""
        ids = [f"GPU-{next(self._numbers)}" for _ in capabilities]
        lines = [f'DetectedGPUs="{", ".join(ids)}"', "Common=[ GlobalMemoryMb=16160; ]"]
        for gpu, capability in zip(ids, capabilities, strict=True):
            lines.append(f'{gpu.replace("-", "_")}=[ id="{gpu}"; Capability={capability}; ]')
        return {
            "MACHINE_RESOURCE_INVENTORY_GPUs": self.script("\n".join(["cat <<END", *lines, "END"]))
        }

    def add_negotiator(self, under_master=False):
        """For a pool made without one. A master starts it again when it dies."""
        own = {"DAEMON_LIST": "MASTER, NEGOTIATOR", "ENABLE_KERNEL_TUNING": False, "PREEN": ""}
        own["MASTER_BACKOFF_CONSTANT"] = 1
        return self._add("negotiator", "negotiator", own if under_master else {})

    def issue_token(self, lifetime=None):
        """Replaces the READ-only token in `token_file`. `lifetime` is in seconds."""
        command = ["condor_token_create", "-identity", "monitor@pool.test", "-authz", "READ"]
        token = self.tool(*command, *(["-lifetime", lifetime] if lifetime else [])).stdout
        self.token_file.touch(mode=0o600)
        self.token_file.write_text(token)

    def wait_until_ready(self, *hosts):
        """Until their collectors list them, each at its present address and with all its slots."""
        for daemon in map(self.daemon, hosts):
            if daemon.kind == "collector":
                wait_for(lambda daemon=daemon: self._own_ad(daemon), f"{daemon.host} to answer")
                continue
            count = int(daemon.settings["NUM_SLOTS_TYPE_1"]) if daemon.kind == "startd" else 1
            self.wait_until_listed(daemon, lambda ads, count=count: len(ads) >= count)

    def wait_until_listed(self, host, condition):
        """Until `condition` holds of a daemon's ads in each collector that can hear from it."""
        daemon = self.daemon(host)
        # The ads of its previous life may still be listed, even at the same address.
        its_own = f'regexp("^{daemon.address.split("?")[0]}[?]", MyAddress)'
        its_own += f" && DaemonStartTime >= {daemon.started}"
        for collector in daemon.collectors:
            relay = daemon.relays.get(collector)
            if self.daemon(collector).is_responsive and not (relay and relay.swallowing):
                wait_for(
                    lambda at=collector: condition(self.ads(daemon.kind, its_own, at)),
                    f"{collector} to hear from {daemon.host}",
                )

    def wait_for_negotiation(self):
        """Until a negotiation cycle that began after this call has ended."""
        now = int(time.time())
        wait_for(lambda: self.ads("negotiator", f"LastNegotiationCycleTime0 > {now}"))

    def _configure(self, collector_ports, tokens, udp):
        self.settings["COLLECTOR_HOST"] = ", ".join(f"127.0.0.1:{port}" for port in collector_ports)
        if udp:
            self.settings |= condor_config.UDP_UPDATES
        if tokens:
            key = self.directory / "signing-key"
            key.touch(mode=0o600)
            account.give(key).write_text(secrets.token_hex(32))
            self.settings |= condor_config.TOKEN_REQUIRED | {"SEC_TOKEN_POOL_SIGNING_KEY_FILE": key}

        owner = self.work_directory.stat()
        # Tools run as if on ap1, where a user would.
        client = self.settings | {
            "NETWORK_HOSTNAME": f"ap1.{self.domain}",
            "SCHEDD_NAME": f"ap1@{self.domain}",
            "SCHEDD_ADDRESS_FILE": self.directory / "ap1" / "log" / "address",
            "LOCAL_DIR": self.work_directory,
            # Run as root, some tools of HTCondor 25 insist on knowing the pool's account.
            "CONDOR_IDS": f"{owner.st_uid}.{owner.st_gid}",
        }
        self.env = self.admin_env = self._environment("condor_config", client)
        if tokens:
            self.token_file = self.directory / "tokens" / "monitor"
            self.token_file.parent.mkdir()
            self.issue_token()
            token_only = {
                "SEC_CLIENT_AUTHENTICATION_METHODS": "IDTOKENS",
                "SEC_DEFAULT_AUTHENTICATION_METHODS": "IDTOKENS",
                "SEC_READ_AUTHENTICATION_METHODS": "IDTOKENS",
                "SEC_TOKEN_DIRECTORY": self.token_file.parent,
                "SEC_TOKEN_SYSTEM_DIRECTORY": self.token_file.parent,
                # With the key it would make itself a token.
                "SEC_TOKEN_POOL_SIGNING_KEY_FILE": os.devnull,
            }
            self.env = self._environment("monitor_config", client | token_only)

    def _environment(self, file_name, settings):
        config_file = condor_config.write(self.directory / file_name, settings)
        return condor_config.environment(config_file) | {processes.MARK: str(self.directory)}

    def _add(self, kind, host, settings, collectors=None, wait=True, relay=False, **options):
        settings = self.settings | {"NETWORK_HOSTNAME": f"{host}.{self.domain}"} | settings
        daemon = self.daemons[host] = Daemon(kind, host, self.directory / host, settings, **options)
        daemon.collectors = collectors or self.collectors
        addresses = {name: self.address(name) for name in daemon.collectors}
        if relay:
            for name in daemon.collectors:
                daemon.relays[name] = Relay(self.daemon(name).port)
                self._cleanup.callback(daemon.relays[name].close)
                addresses[name] = daemon.relays[name].address
        daemon.settings["COLLECTOR_HOST"] = ", ".join(addresses.values())
        self._cleanup.callback(daemon.crash)
        daemon.start()
        if wait:
            self.wait_until_ready(daemon)
        return daemon

    def _own_ad(self, collector):
        try:
            return next(iter(self.ads("collector", collector=collector)), {})
        except ToolFailed:
            return {}
