"""Starts the product by forking a process that has imported it, which saves a second a start."""

import multiprocessing
import os
import runpy
import sys

from tests.support.product import Service

_forking = multiprocessing.get_context("forkserver")
# Each child imports the main module, which is pytest.
_forking.set_forkserver_preload(
    ["pytest", __name__, "reconciler.cli", "reconciler.daemon", "alembic.command", "alembic.config"]
)


class PreloadedService(Service):
    """Its command must be a Python script."""

    def start(self, wait=True):
        self._log_file.touch()
        self.process = _Process(target=_run, args=(self._command, self._env, self._log_file))
        self.process.start()
        if wait:
            self.wait_for(self._answers)


class _Process(_forking.Process):
    """Has what `Service` needs of `subprocess.Popen`."""

    @property
    def returncode(self):
        return self.exitcode

    def poll(self):
        return self.exitcode

    def wait(self, timeout=None):
        self.join(timeout)
        return self.exitcode

    def send_signal(self, number):
        os.kill(self.pid, number)


def _run(command, env, log_file):
    log = os.open(log_file, os.O_WRONLY | os.O_APPEND)
    for stream in (1, 2):
        os.dup2(log, stream)
    os.environ.clear()
    os.environ.update(env)
    sys.argv = list(map(str, command))
    runpy.run_path(sys.argv[0], run_name="__main__")
