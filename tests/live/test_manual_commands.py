"""The commands that the manual shows, as typed there, with a test pool's names put in.

Those that change a pool are run by each check's test, and the service's by test_systemd.py.
"""

import re
import subprocess

from tests.support.jobs import job_id
from tests.support.manual import PAGES, blocks
from tests.support.product import COMMAND, Service
from tests.support.receiver import Receiver

READ_ONLY = re.compile(
    r"(\S+=\S+ )?(\.venv/bin/)?(htcondor-reconciler|condor_(q|status|ping|config_val|userprio))\b"
)


def test_each_command_works(pool):
    job = pool.run_job(on="ep1")
    slot = pool.job(job)["RemoteHost"]
    (pool.work_directory / "site.toml").write_text("settle = 0\n")
    env = pool.env | {"PATH": f"{COMMAND.parent}:{pool.env['PATH']}"}
    env["XDG_STATE_HOME"] = str(pool.work_directory)
    lines = [line for page in PAGES for block in blocks(page, "sh") for line in block.splitlines()]
    commands = [line for line in lines if READ_ONLY.match(line)]
    assert len(commands) > 30

    with Receiver() as receiver:
        names = {
            "https://hooks.example.org/htcondor": receiver.url,
            ".venv/bin/": "",
            "ap1.example.org": "ap1@pool.test",
            "ep1.example.org": "ep1.pool.test",
            "134.67": job_id(job),
            "SCHEDD": "ap1@pool.test",
            "MACHINE": "ep1.pool.test",
            "COLLECTOR": pool.address(),
            "SLOT": slot,
            " ADDRESS": f" '{pool.daemon('ep1').address}'",
        }
        for command in commands:
            command = re.sub("|".join(map(re.escape, names)), lambda name: names[name[0]], command)
            if command.startswith("htcondor-reconciler run"):
                with Service(command.split()[1:], pool.new_path("run.log"), env) as service:
                    service.wait_for(lambda service=service: service.metric("cycles_total"))
                continue
            done = subprocess.run(
                ["bash", "-c", command], env=env, cwd=pool.work_directory, capture_output=True
            )
            assert done.returncode == 0, (command, done.stdout, done.stderr)

    assert "complete -o" in (pool.work_directory / "htcondor-reconciler.bash").read_text()
