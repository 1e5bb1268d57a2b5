"""Repairs that pause between their plan and their actions, so that a test can change the pool."""

import contextlib
import ctypes
import fcntl
import json
import math
import os
import pty
import signal
import subprocess
import sys
import time

from tests.support.paths import ROOT
from tests.support.product import COMMAND, Result
from tests.support.waiting import TIMEOUT, wait_for

QUESTION = "[y/N]"


class PausedRepair:
    """`repair --json` on a terminal, once it has asked its question.

    With `guards_only`, the steps are taken without the look that follows a late answer. Each
    action's own guard must then see the change.
    """

    def __init__(self, pool, *args, config="", guards_only=False):
        settings, self._log = pool.new_path("repair.toml"), pool.new_path("repair.log")
        settings.write_text(f"settle = 1\n{config}")
        command = [sys.executable, "-m", __name__] if guards_only else [COMMAND]
        self._keyboard, terminal = pty.openpty()
        with self._log.open("w") as log:
            self.process = subprocess.Popen(
                [*command, "repair", "--json", "--config", settings, *args],
                env=pool.env | {"XDG_STATE_HOME": str(pool.work_directory)},
                cwd=ROOT,
                stdin=terminal,
                stdout=subprocess.PIPE,
                stderr=log,
                text=True,
            )
        os.close(terminal)
        wait_for(lambda: QUESTION in self.printed or self.process.poll() is not None)
        self.asked = time.monotonic()

    @property
    def printed(self):
        return self._log.read_text()

    def type(self, answer):
        # No person answers so fast that the plan is still fresh.
        wait_for(lambda: time.monotonic() > self.asked + 1)
        os.write(self._keyboard, f"{answer}\n".encode())

    def result(self):
        stdout, _ = self.process.communicate(timeout=2 * TIMEOUT)
        os.close(self._keyboard)
        return Result(
            subprocess.CompletedProcess([], self.process.returncode, stdout, self.printed)
        )

    def answer(self, answer="y"):
        self.type(answer)
        return self.result()


@contextlib.contextmanager
def impostor(pid, arguments):
    """A process with these arguments. It has this pid too, if this account may choose one."""
    starter = [sys.executable, "-m", __name__, "impostor", str(pid), json.dumps(arguments)]
    with subprocess.Popen(starter, cwd=ROOT, stdout=subprocess.PIPE, stdin=subprocess.PIPE) as run:
        child = int(run.stdout.readline())
        try:
            yield child
        finally:
            with contextlib.suppress(ProcessLookupError):
                os.kill(child, signal.SIGKILL)


def _start_impostor(pid, arguments):
    wanted = ctypes.c_int(pid)
    # The fields of clone3's argument: the fifth is its exit signal, and the last two are pids.
    fields = (ctypes.c_uint64 * 10)(
        0, 0, 0, 0, signal.SIGCHLD, 0, 0, 0, ctypes.addressof(wanted), 1
    )
    if (child := ctypes.PyDLL(None).syscall(435, fields, ctypes.sizeof(fields))) < 0:
        child = os.fork()
    if not child:
        # echo takes any arguments, and blocks on a full pipe that nobody reads.
        _, full = os.pipe2(0)
        os.write(full, bytes(fcntl.fcntl(full, fcntl.F_GETPIPE_SZ)))
        os.dup2(full, 1)
        os.execv("/bin/echo", arguments)
    print(child, flush=True)
    os.waitpid(child, 0)


if __name__ == "__main__":
    if sys.argv[1] == "impostor":
        _start_impostor(int(sys.argv[2]), json.loads(sys.argv[3]))
    else:
        from reconciler import cli

        cli.repair._FRESH = math.inf
        cli.main()
