"""Runs htcondor-reconciler as a user does: the installed command, in a process of its own."""

import json
import shlex
import subprocess
import sys
from pathlib import Path
from signal import SIGTERM

import psutil
import urllib3
from prometheus_client.parser import text_string_to_metric_families

from tests.support import processes
from tests.support.ports import free_port
from tests.support.waiting import describe, wait_for

COMMAND = Path(sys.executable).with_name("htcondor-reconciler")
METRIC_PREFIX = "htcondor_reconciler_"


class Result:
    """A finished command. `findings`, `sources` and `seen` need `--json`."""

    def __init__(self, done):
        self.exit_code, self.stdout, self.stderr = done.returncode, done.stdout, done.stderr

    def __repr__(self):
        return f"<exit {self.exit_code}\n{self.stdout}\n{self.stderr}>"

    @property
    def json(self):
        try:
            return json.loads(self.stdout)
        except ValueError:
            raise AssertionError(f"The command printed no JSON: {self!r}") from None

    @property
    def findings(self):
        return self.json["findings"]

    @property
    def outcomes(self):
        """What `repair` did, by subject."""
        return {action["subject"]: action["outcome"] for action in self.json["actions"]}

    @property
    def sources(self):
        return self.json["sources"]

    @property
    def seen(self):
        return self.json["seen"]


def findings_of(result, check):
    """One check's findings, from a `Result`, a `Service` or a list of findings."""
    if isinstance(result, Service):
        result = result.findings()
    findings = result.findings if isinstance(result, Result) else result
    return [finding for finding in findings if finding["check"] == check]


def subjects(result, check):
    """The set of subjects that one check names."""
    return {finding["subject"] for finding in findings_of(result, check)}


def cli(*args, env=None, cwd=None, timeout=240, command=COMMAND):
    """Runs the command to its end. With no `env` it has no pool to reach."""
    done = subprocess.run(
        [command, *map(str, args)],
        env=env,
        cwd=cwd,
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        errors="replace",
        timeout=timeout,
    )
    return Result(done)


class Service:
    """A command that serves HTTP, such as `run`. It is given `--listen`."""

    def __init__(self, args, log_file, env=None, database=None, config_file=None, command=COMMAND):
        self.database = database
        self.config_file = config_file
        self.port = free_port()
        self.url = f"http://127.0.0.1:{self.port}"
        self._command = [command, *map(str, args), "--listen", f"127.0.0.1:{self.port}"]
        self._log_file = log_file
        self._env = env
        self.process = None

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self.close()

    def start(self, wait=True):
        """Starts it, or starts it again, and waits until it answers."""
        with self._log_file.open("ab") as log:
            self.process = subprocess.Popen(
                self._command, env=self._env, stdin=subprocess.DEVNULL, stdout=log, stderr=log
            )
        if wait:
            self.wait_for(self._answers)

    @property
    def log(self):
        return self._log_file.read_text(errors="replace")

    def get(self, path, timeout=30):
        """A urllib3 response: `status`, `headers`, `data`, `json()`."""
        return urllib3.request("GET", self.url + path, retries=False, timeout=timeout)

    def findings(self):
        return self.get("/api/findings").json()["findings"]

    def sources(self):
        return self.get("/api/findings").json()["sources"]

    def metric(self, name, /, **labels):
        """The sum of the samples with these labels, or None. The name's prefix may be left out."""
        values = [
            sample.value
            for family in text_string_to_metric_families(self.get("/metrics").data.decode())
            for sample in family.samples
            if sample.name in (name, METRIC_PREFIX + name)
            and sample.labels.items() >= labels.items()
        ]
        return sum(values) if values else None

    def wait_for(self, condition, **options):
        """As `waiting.wait_for`, but gives up when the command ends, and shows its log."""

        def while_running():
            assert self.process.poll() is None, f"It exited {self.process.returncode}"
            return condition()

        try:
            return wait_for(while_running, **{"what": describe(condition), "every": 0.2} | options)
        except Exception as error:
            error.add_note(self.log[-4000:])
            raise

    def wait_cycles(self, count=1):
        """Until `count` more cycles have ended. The first may have begun before this call."""
        target = (self.metric("cycles_total") or 0) + count
        self.wait_for(lambda: (self.metric("cycles_total") or 0) >= target)

    def signal(self, number):
        self.process.send_signal(number)

    def stop(self, number=SIGTERM, timeout=30):
        """Signals it, waits for its end and returns the exit code."""
        self.signal(number)
        return self.process.wait(timeout)

    def close(self):
        if self.process and self.process.poll() is None:
            process = psutil.Process(self.process.pid)
            processes.kill([process, *process.children(recursive=True)])
            self.process.wait()

    def _answers(self):
        try:
            return self.get("/healthz") is not None
        except urllib3.exceptions.HTTPError:
            return False


class Product:
    """The part of `Pool` that runs the product. `config` is the text of a settings file."""

    def cli(self, *args, config=None, env=None):
        config_args = ["--config", self._config_file(config)] if config is not None else []
        return cli(*args, *config_args, env=self._product_env(env), cwd=self.work_directory)

    def check(self, config=None, settle=1, args=(), env=None):
        return self.cli("check", "--json", "--settle", settle, *args, config=config, env=env)

    def repair(self, *args, config=None, settle=1, env=None):
        args = "repair", "--yes", "--json", "--settle", settle, *args
        return self.cli(*args, config=config, env=env)

    def paste_repair(self, remedy, config=None):
        """Runs the `repair` line that ends a remedy, and agrees to what it asks."""
        _, _, *args = shlex.split(remedy.splitlines()[-1])
        return self.repair(*args, config=config)

    def run_daemon(
        self,
        config="",
        interval=1,
        settle=1,
        args=(),
        database=None,
        env=None,
        wait=True,
        command=COMMAND,
    ):
        """Starts `run` and, with `wait`, returns after its first cycle. It ends with the pool."""
        database = database or self.new_path("reconciler.db")
        config_file = self._config_file(config)
        args = ["--config", config_file, "--database", database, *args]
        service = Service(
            ["run", "--interval", interval, "--settle", settle, *args],
            self.new_path("reconciler.log"),
            self._product_env(env),
            database,
            config_file,
            command,
        )
        self._cleanup.callback(service.close)
        service.start(wait)
        if wait:
            service.wait_for(lambda: service.metric("cycles_total"))
        return service

    def _config_file(self, text):
        path = self.new_path("reconciler.toml")
        path.write_text(text)
        return path

    def _product_env(self, extra):
        return self.env | {"XDG_STATE_HOME": str(self.work_directory)} | (extra or {})
