"""What an administrator and a user do on the virtual host, and what they can see there."""

import ast
import json
import shlex
from contextlib import contextmanager

from reconciler.checks import CHECKS
from tests.host import deployment, image
from tests.support.waiting import describe, wait_for

UNIT = "htcondor-reconciler"
REPAIR_UNIT = "htcondor-reconciler-repair"
SETTINGS_FILE = "/etc/htcondor-reconciler/reconciler.toml"
TOKEN_FILE = "/etc/htcondor-reconciler/token"
DATABASE = "/var/lib/htcondor-reconciler/reconciler.db"
GRACE = 30

_JOB = "executable=/bin/sleep transfer_executable=false request_memory=64"
_RECEIVER_PORT = 8099
_MESSAGES = "/run/messages.jsonl"
_SETTINGS = f"""
interval = 20
settle = 5
# The emulator is ten times slower than a real host.
deadlines.startd = 60
alerts.webhooks = [{{ name = "pager", url = "http://127.0.0.1:{_RECEIVER_PORT}/" }}]
"""
SHORT_GRACES = "".join(f"checks.{check.name}.grace = {GRACE}\n" for check in CHECKS if check.grace)
# Only a failing test waits this long.
_PATIENCE = 600


class Site:
    def __init__(self, machine):
        self.machine = machine
        self.run, self.attempt = machine.run, machine.attempt

    def wait_for(self, condition):
        try:
            return wait_for(condition, describe(condition), _PATIENCE, every=5)
        except TimeoutError as error:
            error.add_note(self.journal(f"{UNIT}*")[-6000:])
            raise

    def as_user(self, command, cwd="/home/alice"):
        return self.attempt(f"cd {cwd}; su alice -c {shlex.quote(command)}")

    def start_jobs(self):
        """Returns when two jobs of an ordinary user run."""
        self.wait_for(lambda: self.attempt("condor_q -allusers").exit_code == 0)
        self._submit("arguments=86400 -queue 2")
        self.wait_for_jobs(2)

    def start_job_on_reused_shadow(self):
        """Returns when job 2.1 has followed 2.0 on the last two cores."""
        self._submit("request_cpus=2 -queue 'arguments in 1,86400'")
        self.wait_for_jobs(3)

    def _submit(self, more):
        submit = shlex.quote(f"condor_submit /dev/null {_JOB} {more}")
        self.run(f"cd /home/alice; su alice -c {submit}")

    def wait_for_jobs(self, count):
        running = "pgrep --count -u alice --full 'sleep 86400$'"
        self.wait_for(lambda: self.attempt(running).stdout.strip() == str(count))

    def claims(self):
        """Returns the claim of each job that the schedd calls Running, by GlobalJobId."""
        jobs = self.run("condor_q -allusers -const 'JobStatus == 2' -af GlobalJobId PublicClaimId")
        return dict(line.split() for line in jobs.splitlines())

    def reboot_startd(self):
        """Kills the startd with all that it runs, and returns the time when the next was ready.

        The next one has another address, as after a reboot, so no shadow finds it.
        """
        ready = """grep "'Ready' for STARTD" /var/log/condor/MasterLog | tail -1 | cut -c 1-17"""
        old, before = self.run("pgrep --oldest --exact condor_startd"), self.run(ready)
        self.run(f"""
            echo 'STARTD_ARGS = -sock after_{old}' > /etc/condor/config.d/60-rebooted
            condor_reconfig -daemon master
        """)
        self.wait_for(lambda: old in self.attempt("condor_config_val -master STARTD_ARGS").stdout)
        self.run(f"""
            all="{old} $(pgrep --exact condor_starter) $(pgrep -u alice --exact sleep)"
            kill -STOP $all
            kill -KILL $all
        """)
        self.wait_for(lambda: self.run(ready) != before)
        return int(self.run(f'date +%s --date "$({ready})"'))

    def lose_job(self):
        """Kills a job and its starter while its shadow is frozen, and returns its GlobalJobId."""
        self.run("""
            kill -STOP $(pgrep -f '^condor_shadow.* 1[.]0 ')
            slot=$(condor_q -allusers 1.0 -af RemoteHost)
            starter=$(pgrep -f "^condor_starter .* ${slot%@*} ")
            kill -KILL $starter $(pgrep --parent $starter)
        """)
        return self.run("condor_q -allusers 1.0 -af GlobalJobId")

    def reconfigure(self):
        """A daemon that is told through its master goes on using the security policy it cached."""
        self.run("for each in collector schedd startd; do condor_reconfig -daemon $each; done")

    @contextmanager
    def only_tokens(self):
        """Meanwhile the pool lets nobody read without a token."""
        file = "/etc/condor/config.d/99-only-tokens"
        self.machine.write(
            file, "SEC_READ_AUTHENTICATION = REQUIRED\nSEC_READ_AUTHENTICATION_METHODS = IDTOKENS"
        )
        self.reconfigure()
        try:
            self.wait_for(lambda: self.as_user("condor_status").exit_code != 0)
            self.wait_for(lambda: self.as_user("condor_q").exit_code != 0)
            yield
        finally:
            self.run(f"rm {file}")
            self.reconfigure()
            self.wait_for(lambda: self.as_user("condor_status && condor_q").exit_code == 0)

    def start_receiver(self):
        self.run(f"systemd-run python3 /opt/test/receiver.py {_RECEIVER_PORT} {_MESSAGES}")
        self.wait_for(lambda: self.attempt(f"test -e {_MESSAGES}").exit_code == 0)

    def alerts(self):
        """Returns every alert that the receiver got, in order."""
        lines = self.run(f"cat {_MESSAGES}").splitlines()
        return [alert for line in lines for alert in json.loads(line)["alerts"]]

    def follow(self, commands):
        return self.run(f"cd {image.CLONE}\n{commands}")

    def deploy(self):
        install, start = deployment.commands("The service")
        [make_token] = deployment.commands("READ permission")
        self.follow(install)
        self._shipped_settings = self.run(f"cat {SETTINGS_FILE}")
        self.write_settings(SHORT_GRACES)
        self.follow(make_token + start)

    def write_settings(self, more=""):
        self.machine.write(SETTINGS_FILE, self._shipped_settings + _SETTINGS + more)

    def go_back_to_the_old_release(self):
        """Leaves the host as if only the old release had ever been installed, but not started."""
        self.run(f"""
            systemctl stop {UNIT}
            rm -r {image.ENVIRONMENT} /var/lib/htcondor-reconciler
            mv {image.OLD_ENVIRONMENT} {image.ENVIRONMENT}
            cp {image.OLD_CLONE}/deploy/systemd/{UNIT}.service /etc/systemd/system/
            systemctl daemon-reload
            : > {_MESSAGES}
        """)
        self.write_settings()

    def differences_from(self, clone):
        """Returns how the installed code and unit differ from those of a clone."""
        package = f"{image.ENVIRONMENT}/lib/*/site-packages/reconciler"
        left_out = "--exclude __pycache__ --exclude migrations --exclude docs"
        return self.attempt(f"""
            exec 2>&1
            diff --brief --recursive {left_out} {clone}/reconciler {package}
            diff {clone}/deploy/systemd/{UNIT}.service /etc/systemd/system/
        """).stdout

    def python(self):
        """Returns the name of the interpreter that runs the service, such as "python3.15"."""
        return self.run(f"basename $(readlink /proc/{self.unit('MainPID')}/exe)")

    def database_format(self):
        # As the service's account, since a reader may make the files of the write-ahead log.
        query = f"python3 -m sqlite3 {DATABASE} 'SELECT version_num FROM alembic_version'"
        [found] = ast.literal_eval(self.run(f"runuser -u htcondor-reconciler -- {query}"))
        return found

    def unit(self, name, of=UNIT):
        """Returns one of systemd's properties of a unit."""
        return self.run(f"systemctl show {of} --value --property {name}")

    def journal(self, of=UNIT):
        return self.run(f"journalctl --quiet --unit '{of}' --output cat")

    def report(self):
        return json.loads(self.run("curl --silent --show-error 127.0.0.1:19618/api/findings"))

    def wait_cycles(self, count):
        """Returns the report once `count` more cycles have ended."""
        target = self._cycles() + count
        self.wait_for(lambda: self._cycles() >= target)
        return self.report()

    def _cycles(self):
        return int(self.run(f"journalctl -u {UNIT} -o cat | grep -c 'cycle finished' || true"))
